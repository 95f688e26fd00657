// What every page gains from script. No page depends on any of it.

/** @param {string} message Read out by screen readers. */
function announce(message) {
  document.getElementById("announcer").textContent = message;
}

const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @returns {string} The zone in which this viewer wants times. */
function chosenZone() {
  return localStorage.getItem("utc") ? "UTC" : ownZone;
}

// The server writes times in the zone of the cookie. A first visit, or a
// switch to UTC, finds them in another zone and rewrites them here.
function showZone() {
  const zone = chosenZone();
  document.cookie = `zone=${zone}; path=/; max-age=31536000; samesite=lax`;
  const toggle = document.getElementById("zone-toggle");
  toggle.hidden = ownZone === "UTC";
  toggle.textContent = zone === "UTC" ? "Use my zone" : "Use UTC";
  document.getElementById("zone-name").textContent = zone;
  if (document.body.dataset.zone === zone) return;
  document.body.dataset.zone = zone;
  const format = new Intl.DateTimeFormat("en-GB", {
    timeZone: zone, timeZoneName: "short", day: "numeric", month: "short", year: "numeric",
    hour: "2-digit", minute: "2-digit", second: "2-digit",
  });
  for (const time of document.querySelectorAll("time[data-local]")) {
    time.textContent = format.format(new Date(time.dateTime));
  }
}

/**
 * Mirrors views.Duration.
 * @param {number} seconds
 * @returns {string}
 */
function duration(seconds) {
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  const [big, small, unit, part] = seconds < 86400 ? [3600, 60, "h", "min"] : [86400, 3600, "d", "h"];
  const rest = Math.floor((seconds % big) / small);
  return `${Math.floor(seconds / big)} ${unit}` + (rest ? ` ${rest} ${part}` : "");
}

/**
 * @param {HTMLElement} time
 * @returns {number}
 */
function secondsShown(time) {
  time.dataset.seen ??= String(Date.now());
  return Math.floor((Date.now() - Number(time.dataset.seen)) / 1000);
}

// Counts from the server's figure, so a wrong clock on this machine changes nothing.
function countDown() {
  for (const time of document.querySelectorAll("time[data-left]")) {
    const left = Number(time.dataset.left) - secondsShown(time);
    time.textContent = left > 0 ? duration(left) : "Expired";
    time.classList.toggle("soon", left < 300);
  }
  for (const time of document.querySelectorAll("time[data-ago]")) {
    const ago = Number(time.dataset.ago) + secondsShown(time);
    const words = ago < 60 ? "just now" : `${duration(ago)} ago`;
    if (time.textContent !== words) time.textContent = words;
  }
}

/** @param {HTMLElement} button */
async function copy(button) {
  const code = button.parentElement.querySelector("pre");
  try {
    await navigator.clipboard.writeText(button.dataset.copy || code.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(code); // the clipboard is closed to pages on plain HTTP
    button.textContent = "Selected";
  }
  announce(button.textContent);
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

/** @param {HTMLElement | null} control A button or link, whose data-busy says that its answer may take a while. */
function showBusy(control) {
  if (!control?.dataset.busy || control.hasAttribute("aria-busy")) return;
  const label = control.textContent;
  control.style.minWidth = `${control.offsetWidth}px`; // or its neighbour could slide under a double click
  control.setAttribute("aria-busy", "true");
  announce((control.textContent = control.dataset.busy));
  // The Back button brings the page back as it was left.
  addEventListener("pagehide", () => {
    control.removeAttribute("aria-busy");
    control.textContent = label;
  }, { once: true });
}

document.addEventListener("submit", ({ submitter }) => showBusy(submitter));
document.addEventListener("click", ({ target, ctrlKey, metaKey, shiftKey }) => {
  if (target.matches("a") && !(ctrlKey || metaKey || shiftKey)) showBusy(target);
  if (target.matches("[data-copy]")) copy(target);
  if (target.id === "zone-toggle") {
    localStorage.setItem("utc", chosenZone() === "UTC" ? "" : "yes");
    showZone();
  }
});
document.getElementById("error-summary")?.focus();
countDown();
setInterval(countDown, 1000);
showZone();
