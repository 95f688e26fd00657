// Keeps the regions that have data-refresh up to date, until they stop asking for it.
// Their newer selves come from the page's data-live-source, or else from the page itself.

const source = document.querySelector("[data-live-source]")?.dataset.liveSource ?? location.href;

/** @returns {HTMLElement[]} */
function regions() {
  return [...document.querySelectorAll("[data-refresh]")];
}

/**
 * @param {HTMLElement} region As the server sent it.
 * @returns {string} What it says, apart from its forms' stamps and the clocks that run on by themselves.
 */
function gist(region) {
  return region.innerHTML
    .replace(/<time [^>]*?datetime="([^"]*)"[^>]*>[^<]*<\/time>/g, "$1")
    .replace(/name="drawn" value="[^"]*"/g, "");
}

/** What each region said before the viewer opened or typed anything. */
const served = new Map(regions().map((region) => [region.id, gist(region)]));

/**
 * @param {HTMLElement} region
 * @returns {boolean} Whether replacing it would take a form from under the viewer's hands.
 */
function inUse(region) {
  const fields = [...region.querySelectorAll("textarea, select, input:not([type=hidden])")];
  return fields.some((field) => field === document.activeElement || (field.matches("textarea") && field.value)) ||
    region.querySelector("details[open] form") !== null;
}

/** @param {boolean} lost A page that has lost touch must not look calm. */
function showLost(lost) {
  document.getElementById("lost-touch").hidden = !lost;
}

/** @returns {Promise<boolean>} Whether the server answered. */
async function refresh() {
  const answer = await fetch(source, { redirect: "error", signal: AbortSignal.timeout(15000) }).catch(() => null);
  const html = answer?.ok && (await answer.text().catch(() => null));
  if (typeof html !== "string") return false;
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const region of regions()) {
    const newer = page.getElementById(region.id);
    if (!newer || inUse(region)) continue;
    if (gist(newer) !== served.get(region.id)) {
      served.set(region.id, gist(newer));
      region.replaceChildren(...newer.childNodes);
    }
    if (newer.dataset.refresh) region.dataset.refresh = newer.dataset.refresh;
    else delete region.dataset.refresh;
  }
  return true;
}

/** @param {number} seconds Ends sooner when the page comes back into view. */
function pause(seconds) {
  return new Promise((resolve) => {
    const done = () => {
      document.removeEventListener("visibilitychange", done);
      resolve();
    };
    document.addEventListener("visibilitychange", done);
    setTimeout(done, seconds * 1000);
  });
}

async function follow() {
  for (let failures = 0; regions().length > 0; showLost(failures > 2)) {
    await pause(Math.min(...regions().map((region) => Number(region.dataset.refresh))));
    if (!document.hidden) failures = (await refresh()) ? 0 : failures + 1;
  }
}

follow();
