// The desk's keyboard and its announcement of arrivals. No key here submits a form.

const help = /** @type {HTMLDialogElement} */ (document.getElementById("shortcuts"));
const enabled = /** @type {HTMLInputElement} */ (document.getElementById("shortcuts-on"));
const rows = /** @type {HTMLAnchorElement[]} */ ([...document.querySelectorAll("[data-row]")]);

/** @param {1 | -1} step Moves through the list that is on this page. */
function moveFocus(step) {
  const at = rows.indexOf(document.activeElement);
  rows[Math.min(Math.max(at + step, 0), rows.length - 1)].focus();
}

/** @returns {string} The list from which this page was opened. */
function deskAddress() {
  return document.querySelector("a.back")?.href ?? "/requests";
}

/** @param {1 | -1} step Moves from a request to its neighbour in the list last seen. */
function openNeighbour(step) {
  /** @type {string[]} */
  const list = JSON.parse(sessionStorage.getItem("desk") ?? "[]");
  const at = list.findIndex((address) => address.split("?")[0] === location.pathname);
  location.assign((at >= 0 && list[at + step]) || deskAddress());
}

/** @param {HTMLInputElement} choice Has just been chosen by its key. What is typed next belongs to the form. */
function moveOnFrom(choice) {
  const next = choice.form.elements[choice.value === "approve" ? "confirm" : "comment"];
  next.focus();
  if (next.name === "comment") next.setSelectionRange(next.value.length, next.value.length);
}

/** @param {HTMLFormElement} form Its failed checks fill in a rejection, and never an approval. */
function fillRejection(form) {
  const comment = form.elements.comment;
  const filled = comment.dataset.rejection;
  const rejecting = new FormData(form).get("action") === "reject";
  if (rejecting && !comment.value) comment.value = filled;
  else if (!rejecting && filled && comment.value.startsWith(filled)) comment.value = comment.value.slice(filled.length).trim();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const chosen = event.target.form?.querySelector("[data-key]:checked");
  const typing = chosen || event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])");
  if (chosen && event.key === "Escape") event.target.blur();
  if (typing || help.open || !enabled.checked || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { j: 1, k: -1 }[event.key];
  const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]:not([hidden])`);
  if (step && rows.length > 0) moveFocus(step);
  else if (step && document.querySelector("[data-request]")) openNeighbour(step);
  else if (event.key === "u") location.assign(deskAddress());
  else if (control) {
    control.focus();
    control.click();
    if (control.name === "action") moveOnFrom(control);
  } else return;
  event.preventDefault();
}

/** @param {HTMLElement} region Floats over the page, so that nothing moves under the pointer. */
function watchArrivals(region) {
  const link = region.querySelector("a");
  const title = document.title;
  const source = `${region.dataset.source}&${location.search.slice(1)}`;
  let shown = 0;
  async function look() {
    const answer = await fetch(source, { redirect: "manual" }).catch(() => null);
    // -1 stands for no answer: a desk that has lost touch must not look calm.
    const count = answer?.ok ? (await answer.json()).arrivals : -1;
    if (count !== shown) {
      shown = count;
      link.hidden = count === 0;
      link.textContent = count < 0 ? "Not up to date. Reload" : `Show ${count} new request${count === 1 ? "" : "s"}`;
      document.title = count > 0 ? `(${count}) ${title}` : title;
    }
    setTimeout(look, document.hidden ? 20000 : 3000);
  }
  setTimeout(look, 1000);
}

enabled.checked = !localStorage.getItem("no-shortcuts");
enabled.addEventListener("change", () => localStorage.setItem("no-shortcuts", enabled.checked ? "" : "yes"));
document.querySelector("[data-opens]")?.addEventListener("click", () => help.showModal());
document.addEventListener("keydown", onKey);
document.querySelector("form.decision")?.addEventListener("change", ({ target }) => {
  if (target.name === "action") fillRejection(target.form);
});
if (rows.length > 0) sessionStorage.setItem("desk", JSON.stringify(rows.map((row) => row.pathname + row.search)));
const arrivals = document.getElementById("arrivals");
if (arrivals) watchArrivals(arrivals);
