// Has a passkey sign a form before it is sent, and makes new passkeys.

/** @typedef {{site: string, challenge: string, nonce: string, key_ids: string[]}} Prompt */

/** @type {(text: string) => Uint8Array} Reads either alphabet of base64. */
const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
/** @type {(bytes: ArrayBuffer) => string} */
const encode = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes)));
/** @type {(prompt: Prompt) => PublicKeyCredentialDescriptor[]} */
const keysIn = (prompt) => prompt.key_ids.map((id) => ({ type: "public-key", id: decode(id) }));

// ES256, EdDSA and RS256.
const algorithms = [-7, -8, -257];

/**
 * @param {HTMLFormElement} form
 * @returns {Promise<Prompt | null>} Null if the server would refuse the form. Sending it then shows why.
 */
async function promptFor(form) {
  const body = new URLSearchParams(new FormData(form));
  const answer = await fetch(`${form.getAttribute("action")}/prompt`, { method: "POST", body, redirect: "manual" });
  return answer.ok ? answer.json() : null;
}

/**
 * @param {Prompt} prompt
 * @param {DOMStringMap} owner
 * @returns {Promise<string>}
 */
async function create(prompt, owner) {
  const { id, response } = await navigator.credentials.create({
    publicKey: {
      challenge: decode(prompt.challenge),
      rp: { id: prompt.site, name: "Countersign" },
      user: { id: new TextEncoder().encode(owner.person), name: owner.name, displayName: owner.name },
      pubKeyCredParams: algorithms.map((alg) => ({ type: "public-key", alg })),
      excludeCredentials: keysIn(prompt),
      authenticatorSelection: { userVerification: "preferred" },
    },
  });
  return JSON.stringify({
    key_id: id,
    nonce: prompt.nonce,
    authenticator_data: encode(response.getAuthenticatorData()),
    client_data_json: encode(response.clientDataJSON),
    public_key: encode(response.getPublicKey()),
  });
}

/**
 * @param {Prompt} prompt
 * @returns {Promise<string>}
 */
async function sign(prompt) {
  const { id, response } = await navigator.credentials.get({
    publicKey: { challenge: decode(prompt.challenge), rpId: prompt.site, allowCredentials: keysIn(prompt), userVerification: "preferred" },
  });
  return JSON.stringify({
    key_id: id,
    nonce: prompt.nonce,
    authenticator_data: encode(response.authenticatorData),
    client_data_json: encode(response.clientDataJSON),
    signature: encode(response.signature),
  });
}

/** @param {HTMLFormElement} form Gets the authenticators' answers in its hidden fields. */
async function complete(form) {
  const { created, passkey, ask_admins: askAdmins } = form.elements;
  if (created) {
    created.value = "";
    const prompt = await promptFor(form);
    if (!prompt) return;
    created.value = await create(prompt, created.dataset);
    if (askAdmins.checked || prompt.key_ids.length === 0) return;
  }
  const prompt = await promptFor(form);
  if (prompt) passkey.value = await sign(prompt);
}

/** @type {Record<string, string>} */
const problems = {
  NotAllowedError: "No passkey answered, and nothing was sent. Try again.",
  InvalidStateError: "This device already holds one of your passkeys. Use another.",
};

let asking = false;

/** @param {SubmitEvent} event */
async function onSubmit(event) {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const { passkey, evidence_digest: isBallot } = form.elements;
  if (!passkey || event.defaultPrevented || event.submitter?.formMethod === "dialog") return;
  passkey.value = "";
  // form.submit() below knows no button, and would turn the press of any other into the form's own action.
  if (event.submitter?.matches("[formaction], [name]")) return;
  if (isBallot && new FormData(form).get("action") !== "approve") return;
  event.preventDefault();
  if (asking) return;
  asking = true;
  const problem = form.querySelector("[data-passkey-problem]");
  problem.hidden = true;
  try {
    await complete(form);
    form.submit();
  } catch (error) {
    problem.textContent = problems[error.name] ?? `The passkey could not be used, and nothing was sent: ${error.message}`;
    problem.hidden = false;
    problem.scrollIntoView({ block: "nearest" });
    asking = false;
  }
}

document.addEventListener("submit", onSubmit);
addEventListener("pageshow", () => (asking = false));
