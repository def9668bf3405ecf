const LARGEST_UPLOAD = 25 * 2 ** 20;

let answered = new Date();

async function partOf(address, id) {
  const answer = await fetch(address);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (!answer.ok) throw new Error(page.querySelector(".alert:not([hidden])")?.textContent ?? "");
  return page.getElementById(id);
}

// A page that is marked live replaces that part of itself, keeping what is open, scrolled or in focus.
async function refresh() {
  const live = document.querySelector("#live[data-live]");
  if (!live) return;
  const stale = document.querySelector("#stale");
  try {
    const fresh = document.hidden ? null : await partOf(location.href, "live");
    if (fresh) [answered, stale.hidden] = [new Date(), true];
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
    stale.textContent = `This page is out of date: the server has not answered since ${answered.toLocaleTimeString()}. Runs go on without it.`;
    stale.hidden = false;
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 2000);

// What takes long to work out follows the page, unless a person has begun to work on that part.
async function fill(note) {
  const part = note.closest("[data-fills]");
  try {
    const fresh = await partOf(note.dataset.pending, part.id);
    if (!part.querySelector("[data-touched]") && !part.contains(document.activeElement)) {
      part.replaceWith(fresh);
      document.dispatchEvent(new Event("filled"));
    } else note.replaceChildren(Object.assign(document.createElement("a"), { href: location.href, textContent: "Done. Reload to see it." }));
  } catch ({ message }) {
    note.textContent = `That could not be worked out. ${message}`;
  }
}
document.querySelectorAll("[data-pending]").forEach(fill);

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.dataset.sent || (form.dataset.ask && !confirm(form.dataset.ask))) return event.preventDefault();
  if (form.method !== "post") return;
  form.dataset.sent = "true"; // a second click would cancel the first one's answer
  if (event.submitter?.dataset.busy) showProgress(event.submitter);
  if ("download" in form.dataset) {
    event.preventDefault();
    download(form, event.submitter.formAction).finally(beIdle);
  }
});

// Through a script, since a page is not told when a download of its own has ended, or why it failed.
async function download(form, address) {
  form.querySelector(".alert")?.remove();
  const answer = await fetch(address, { method: "POST", body: new URLSearchParams(new FormData(form)) });
  if (!answer.ok) {
    return form.append(new DOMParser().parseFromString(await answer.text(), "text/html").querySelector(".alert:not([hidden])"));
  }
  const name = decodeURIComponent(answer.headers.get("Content-Disposition").split("''")[1]);
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(await answer.blob()), download: name }).click();
}

// Until the form's answer replaces the page.
async function showProgress(button) {
  const ticket = Math.random().toString(36).slice(2);
  const action = new URL(button.form.getAttribute("action"), location);
  action.search = `ticket=${ticket}`;
  button.formAction = action;
  if (button.nextElementSibling?.matches("progress")) button.nextElementSibling.remove();
  const bar = Object.assign(document.createElement("progress"), { ariaLabel: "Working" });
  button.after(bar);
  button.dataset.idle ??= button.textContent;
  button.textContent = button.dataset.busy;
  while (bar.isConnected) {
    await new Promise((resolve) => setTimeout(resolve, 500));
    const now = await fetch(`/progress/${ticket}`)
      .then((answer) => answer.json())
      .catch(() => null); // the page is being left
    if (!now || !bar.isConnected) continue;
    const [activity, value, max] = now;
    Object.assign(bar, { max, value });
    button.textContent = `${activity[0].toUpperCase()}${activity.slice(1)}: ${value} of ${max}`;
  }
}

function beIdle() {
  for (const form of document.forms) delete form.dataset.sent;
  for (const bar of document.querySelectorAll("[data-busy] + progress")) {
    bar.previousElementSibling.textContent = bar.previousElementSibling.dataset.idle;
    bar.remove();
  }
}
// The back button would otherwise show the page as it was left, still busy.
addEventListener("pageshow", ({ persisted }) => persisted && beIdle());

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

document.querySelector("[data-back]")?.addEventListener("click", (event) => {
  event.preventDefault();
  history.back();
});

// The server is never told the part of an address after its #.
const wanted = document.querySelector("[name=next]");
if (wanted && !wanted.value.includes("#")) wanted.value += location.hash;

document.querySelector("[aria-invalid]")?.focus();
