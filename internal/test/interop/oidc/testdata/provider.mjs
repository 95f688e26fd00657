// Runs oidc-provider with one client. Its development pages accept any password.
// Usage: node provider.mjs ISSUER PORT SERVER_URL
import { generateKeyPairSync, sign } from 'node:crypto';
import Provider from 'oidc-provider';

/** @type {string[]} */
const [issuer, port, server] = process.argv.slice(2);

/**
 * @param {string} id
 * @returns {Record<string, unknown>}
 */
function claimsOf(id) {
  return {
    sub: id,
    email: 'officer@example.com',
    email_verified: id === 'verified',
    realm_access: { roles: id === 'grouped' ? ['desk'] : [] },
  };
}

const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: 'countersign',
      client_secret: 'interop',
      redirect_uris: [`${server}/auth/callback`],
      backchannel_logout_uri: `${server}/auth/backchannel-logout`,
      backchannel_logout_session_required: true,
    },
  ],
  features: { backchannelLogout: { enabled: true } },
  // The provider's own dispatcher calls no loopback address, which is where the test's server is.
  fetch: (/** @type {string} */ url, /** @type {object} */ options) => fetch(url, { ...options, dispatcher: undefined }),
  // By default these reach the client through UserInfo only, not in the ID token.
  claims: { email: ['email', 'email_verified'], profile: ['realm_access'] },
  jwks: { keys: [privateKey.export({ format: 'jwk' })] },
  pkce: { required: () => true },
  cookies: { keys: ['interop'] },
  findAccount: (/** @type {unknown} */ _, /** @type {string} */ id) => ({ accountId: id, claims: () => claimsOf(id) }),
});

// For two accounts the token is signed with the provider's real key but names another audience or issuer.
/** @type {Record<string, Record<string, string>>} */
const wrongClaims = { 'wrong-audience': { aud: 'another-client' }, 'wrong-issuer': { iss: 'https://issuer.example' } };

/**
 * @param {string} token
 * @returns {string}
 */
function misissue(token) {
  const [header, payload] = token.split('.');
  const claims = JSON.parse(Buffer.from(payload, 'base64url').toString());
  if (!(claims.sub in wrongClaims)) return token;
  const signed = `${header}.${Buffer.from(JSON.stringify({ ...claims, ...wrongClaims[claims.sub] })).toString('base64url')}`;
  return `${signed}.${sign('sha256', Buffer.from(signed), privateKey).toString('base64url')}`;
}

provider.use(async (/** @type {{body?: {id_token?: string}}} */ ctx, /** @type {() => Promise<void>} */ next) => {
  await next();
  if (ctx.body?.id_token) ctx.body.id_token = misissue(ctx.body.id_token);
});
provider.on('backchannel.error', (/** @type {unknown} */ _, /** @type {Error} */ error) => console.error(error));
provider.proxy = true;
provider.listen(Number(port), '127.0.0.1');
