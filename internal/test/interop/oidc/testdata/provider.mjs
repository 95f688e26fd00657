// Runs oidc-provider with one client. Its development pages accept any password.
// Usage: node provider.mjs ISSUER REDIRECT_URI...
import { generateKeyPairSync, sign } from 'node:crypto';
import Provider from 'oidc-provider';

/** @type {string[]} */
const [issuer, ...redirectURIs] = process.argv.slice(2);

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
  clients: [{ client_id: 'countersign', client_secret: 'interop', redirect_uris: redirectURIs }],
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
provider.listen(Number(new URL(issuer).port), '127.0.0.1');
