// Labelling from the keyboard. A tile's field is empty until a person confirms or types a class.
const workspace = () => document.querySelector(".workspace");
const tiles = (within = workspace()) => [...within.querySelectorAll(".tile")];
const field = (tile) => tile.querySelector("[name^='label:']");
const mark = (tile) => tile.querySelector("[data-mark]") ?? { value: "" };
const was = (tile) => tile.querySelector("[data-was]")?.value ?? "";
const plain = (text) => text.normalize("NFKC").toLowerCase().replaceAll("_", " ").trim();
const classes = () => [...workspace().querySelectorAll("#classes option, [name^='class:']")].map(({ value }) => value);
const settled = new WeakMap(); // what each tile had before the typing that is going on
const undoable = [];
let isLeaving = false;

function classFor(typed) {
  const [all, wanted] = [classes(), plain(typed)];
  const tests = [(name) => name === wanted, (name) => name.startsWith(wanted), (name) => name.includes(wanted)];
  return tests.map((test) => all.find((name) => test(plain(name)))).find(Boolean);
}

function show(tile, label, flag) {
  field(tile).value = label;
  mark(tile).value = flag;
  settled.set(tile, [label, flag]);
  const isKnown = !label || classes().includes(label);
  field(tile).setCustomValidity(isKnown ? "" : "There is no such class. Correct it, or add the class below.");
  tile.dataset.state = !isKnown ? "unknown" : flag || (label === was(tile) ? "" : "labelled");
  const count = tiles().filter((each) => each.dataset.state === "labelled").length;
  workspace().querySelector("[data-tally]").textContent = count ? `${count} to save` : "";
  workspace().querySelector("[data-do=undo]").disabled = !undoable.length;
  workspace().toggleAttribute("data-touched", tiles().some((each) => each.dataset.state));
}

function change(some, labelOf, flag = "") {
  const differing = some.filter((tile) => String(settled.get(tile)) !== String([labelOf(tile), flag]));
  if (differing.length) undoable.push(differing.map((tile) => [tile, ...settled.get(tile)]));
  for (const tile of some) show(tile, labelOf(tile), flag);
}

function settle(tile) {
  const typed = field(tile).value.trim();
  if (field(tile).value !== settled.get(tile)[0]) change([tile], () => typed && (classFor(typed) ?? typed));
}

function goTo(tile) {
  if (!tile) return workspace().querySelector("[data-save]").focus();
  field(tile).focus();
  field(tile).select();
}

const after = (tile, steps = 1) => tiles()[Math.max(0, tiles().indexOf(tile) + steps)];

function inNextRow(tile, direction) {
  const { top, left } = tile.getBoundingClientRect();
  const distance = (other) => {
    const box = other.getBoundingClientRect();
    return direction * (box.top - top) > 1 ? 1000 * Math.abs(box.top - top) + Math.abs(box.left - left) : Infinity;
  };
  return tiles().reduce((best, other) => (distance(other) < distance(best) ? other : best), tile);
}

const actions = {
  confirm(tile) {
    settle(tile);
    if (!field(tile).value && tile.dataset.guess) change([tile], () => tile.dataset.guess);
    if (field(tile).reportValidity()) goTo(after(tile));
  },
  "confirm-group"(tile, group = tile.closest(".group")) {
    if (!group) return;
    tiles(group).forEach(settle);
    const untouched = tiles(group).filter((each) => !each.dataset.state && each.dataset.guess);
    change(untouched, (each) => each.dataset.guess);
    goTo(after(tiles(group).at(-1)));
  },
  skip: (tile) => actions.flag(tile, "skipped"),
  unusable: (tile) => actions.flag(tile, "unusable"),
  flag(tile, flag) {
    if (!tile.querySelector("[data-mark]")) return;
    change([tile], () => "", mark(tile).value === flag ? "" : flag);
    goTo(after(tile));
  },
  enlarge(tile) {
    const dialog = workspace().querySelector("dialog");
    dialog.firstElementChild.src = `${tile.querySelector("img").src}&large=true`;
    goTo(tile);
    dialog.showModal();
  },
  undo(tile) {
    if (tile) settle(tile);
    const last = undoable.pop() ?? [];
    for (const before of last) show(...before);
    if (last.length) goTo(last[0][0]);
  },
  "add-class"() {
    const input = workspace().querySelector("[data-new-class]");
    const value = input.value.trim();
    if (value && !classes().some((name) => plain(name) === plain(value))) {
      workspace().append(Object.assign(document.createElement("input"), { type: "hidden", name: `class:${value}`, value }));
    }
    input.value = "";
    for (const tile of tiles().filter((each) => each.dataset.state === "unknown")) {
      show(tile, classFor(field(tile).value) ?? field(tile).value, "");
    }
    goTo(tiles().find((each) => !each.dataset.state) ?? tiles()[0]);
  },
};

function actionOfKey({ key, shiftKey, target }, tile) {
  const isTyping = target.value !== settled.get(tile)[0] && target.value !== "";
  if (key === "Enter") return shiftKey ? actions["confirm-group"] : actions.confirm;
  if (key === "Escape") return isTyping ? () => show(tile, ...settled.get(tile)) : actions.skip;
  if (key === "ArrowDown" || key === "ArrowUp") return () => goTo(inNextRow(tile, key === "ArrowDown" ? 1 : -1));
  if (isTyping) return null;
  if (key === "ArrowLeft" || key === "ArrowRight") return () => goTo(after(tile, key === "ArrowRight" ? 1 : -1));
  if (key === "Delete" && tile.querySelector("[data-mark]")) return actions.unusable;
  return key === " " ? actions.enlarge : null;
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!target.closest(".workspace")) return;
  const tile = target.matches("[name^='label:']") ? target.closest(".tile") : null;
  let action = null;
  if (target.closest("dialog")) action = key === " " && (() => target.closest("dialog").close());
  else if (event.ctrlKey || event.metaKey) {
    if (key === "Enter") action = () => (tile && settle(tile), workspace().requestSubmit());
    if (key === "z" && !target.matches("[data-new-class]")) action = actions.undo;
  } else if (target.matches("[data-new-class]")) action = key === "Enter" && actions["add-class"];
  else if (tile) action = actionOfKey(event, tile);
  if (!action) return;
  event.preventDefault();
  action(tile);
});

// The rest of the likeliest class is filled in and selected, so that typing goes on over it.
document.addEventListener("input", ({ target, inputType }) => {
  if (!target.matches("[name^='label:']") || inputType !== "insertText") return;
  const typed = target.value;
  const found = typed.trim() && classFor(typed);
  if (found && plain(found).startsWith(plain(typed))) {
    target.value = typed + found.slice(typed.length);
    target.setSelectionRange(typed.length, found.length);
  }
});

document.addEventListener("focusout", ({ target }) => {
  if (target.matches("[name^='label:']") && target.isConnected) settle(target.closest(".tile"));
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest(".workspace [data-do]");
  if (button) actions[button.dataset.do](button.closest(".tile"), button.closest(".group"));
  target.closest("dialog")?.close();
  isLeaving ||= Boolean(target.closest("[data-cancel]"));
});

document.addEventListener("submit", ({ target }) => (isLeaving ||= target === workspace()));
addEventListener("beforeunload", (event) => {
  if (!isLeaving && workspace().hasAttribute("data-touched")) event.preventDefault();
});

function begin() {
  for (const tile of tiles()) show(tile, field(tile).value, mark(tile).value);
  if (workspace().hasAttribute("data-starts-at-once")) field(tiles()[0]).focus({ preventScroll: true });
}
document.addEventListener("filled", begin);
begin();
