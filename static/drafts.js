// Keeps what is typed into a form, in this tab alone, until the form has worked. So it
// survives Back, a lost connection and an ended session. Nothing secret is kept.

const prefix = `draft ${document.body.dataset.person} `;

/** @typedef {HTMLInputElement | HTMLTextAreaElement} Field */

/**
 * @param {Element} field
 * @returns {boolean}
 */
function isKept(field) {
  return field.matches("form[method=post] :is(textarea, input:is([type=text], [type=email], [type=number], [type=datetime-local]))") &&
    !/secret|password|token|key$|url|cert/.test(field.name);
}

/**
 * @param {HTMLFormElement} form Its own fields can hide its properties, as one named "action" does.
 * @param {string | null} [elsewhere] Where a button sends it instead.
 * @returns {string}
 */
function formKey(form, elsewhere) {
  return `${prefix}${new URL(elsewhere ?? form.getAttribute("action") ?? "", location.href).pathname} `;
}

/** @param {string} start */
function forget(start) {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(start)) sessionStorage.removeItem(key);
}

/** @param {Field} field */
function save(field) {
  const key = formKey(field.form) + field.id;
  // A draft is of what the page first showed, also after the server has sent the form back with an error.
  const { base = field.defaultValue } = JSON.parse(sessionStorage.getItem(key) ?? "{}");
  try {
    sessionStorage.setItem(key, JSON.stringify({ base, text: field.value }));
  } catch {
    sessionStorage.removeItem(key); // it is too large, and an older draft would mislead
  }
}

/** @param {Field} field Gets its draft back, unless what that started from has changed. */
function restore(field) {
  const key = formKey(field.form) + field.id;
  const draft = JSON.parse(sessionStorage.getItem(key) ?? "null");
  if (!draft || draft.text === field.defaultValue) return;
  if (draft.base !== field.defaultValue) return sessionStorage.removeItem(key);
  field.value = draft.text;
  const note = Object.assign(document.createElement("p"), { className: "hint", textContent: "As you last typed it. " });
  const discard = Object.assign(document.createElement("button"), { type: "button", className: "button small", textContent: "Discard" });
  discard.addEventListener("click", () => {
    sessionStorage.removeItem(key);
    field.value = field.defaultValue;
    note.remove();
    field.focus();
  });
  note.append(discard);
  field.after(note);
}

// A form that has worked is answered with a redirect.
const sent = sessionStorage.getItem("form sent");
sessionStorage.removeItem("form sent");
const [arrival] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
if (sent && arrival?.type === "navigate" && arrival.redirectCount > 0) forget(sent);

[...document.querySelectorAll("textarea, input")].filter(isKept).forEach(restore);
document.addEventListener("input", ({ target }) => isKept(target) && save(target));
document.addEventListener("submit", ({ target, submitter }) => {
  if (target.getAttribute("method") !== "post" || submitter?.formMethod === "dialog") return;
  if (target.getAttribute("action") === "/auth/logout") forget("draft ");
  else sessionStorage.setItem("form sent", formKey(target, submitter?.getAttribute("formaction")));
});
