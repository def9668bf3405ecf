const LARGEST_UPLOAD = 25 * 2 ** 20;

// A page that is marked live replaces that part of itself, keeping what is open, scrolled or in focus.
async function refresh() {
  const live = document.querySelector("#live[data-live]");
  if (!live) return;
  try {
    const text = document.hidden ? "" : await (await fetch(location.href)).text();
    const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("#live");
    if (fresh && fresh.outerHTML !== live.outerHTML) {
      const controls = (part) => [...part.querySelectorAll("a, button, summary")];
      const focused = controls(live).indexOf(document.activeElement);
      const scrolled = live.querySelector(".log")?.scrollTop;
      fresh.querySelector("details")?.toggleAttribute("open", Boolean(live.querySelector("details[open]")));
      live.replaceWith(fresh);
      fresh.querySelector(".log")?.scrollTo(0, scrolled);
      controls(fresh)[focused]?.focus({ preventScroll: true });
    }
  } catch {
    // The server is being restarted; the run goes on without it.
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 2000);

document.addEventListener("submit", (event) => {
  const { ask } = event.target.dataset;
  if (ask && !confirm(ask)) return event.preventDefault();
  if (event.submitter?.dataset.busy) showProgress(event.submitter);
});

// Until the form's answer replaces the page.
async function showProgress(button) {
  const ticket = Math.random().toString(36).slice(2);
  const action = new URL(button.form.getAttribute("action"), location);
  action.search = `ticket=${ticket}`;
  button.formAction = action;
  if (button.nextElementSibling?.matches("progress")) button.nextElementSibling.remove();
  const bar = document.createElement("progress");
  button.after(bar);
  button.dataset.idle ??= button.textContent;
  button.textContent = button.dataset.busy;
  while (bar.isConnected) {
    await new Promise((resolve) => setTimeout(resolve, 500));
    const now = await fetch(`/progress/${ticket}`)
      .then((answer) => answer.json())
      .catch(() => null); // the page is being left
    if (!now) continue;
    const [activity, value, max] = now;
    Object.assign(bar, { max, value });
    button.textContent = `${activity[0].toUpperCase()}${activity.slice(1)}: ${value} of ${max}`;
  }
}
// The back button would otherwise show the page as it was left, still busy.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  for (const bar of document.querySelectorAll("[data-busy] + progress")) {
    bar.previousElementSibling.textContent = bar.previousElementSibling.dataset.idle;
    bar.remove();
  }
});

async function offerFolders({ target }) {
  if (!target.matches("[list=folders]")) return;
  const answer = await fetch(`/folders?typed=${encodeURIComponent(target.value)}`);
  if (answer.ok) target.list.replaceChildren(...(await answer.json()).map((path) => new Option(path)));
}
document.addEventListener("input", offerFolders);
document.addEventListener("focusin", offerFolders);

document.querySelector(".drop input")?.addEventListener("change", ({ target }) => {
  target.setCustomValidity(target.files[0]?.size > LARGEST_UPLOAD ? "The limit is 25 MB." : "");
  target.form.requestSubmit();
});

document.querySelector(".to-label")?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  const stops = [...event.target.form.elements];
  stops[stops.indexOf(event.target) + (event.shiftKey ? -1 : 1)]?.focus();
});

document.querySelector("[data-back]")?.addEventListener("click", (event) => {
  event.preventDefault();
  history.back();
});

document.querySelector("[aria-invalid]")?.focus();
