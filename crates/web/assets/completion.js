// The list of completions above the composer. The server says what they are.

import { byId, make } from "./dom.js";
import { on, send } from "./socket.js";

const field = /** @type {HTMLTextAreaElement} */ (byId("message"));
const list = byId("completions");
/** @type {{label: string, description: string, text: string}[]} */
let items = [];
/** The text before the caret that the items are for. */
let completed = "";
let chosen = -1;

function beforeCaret() {
  return field.value.slice(0, field.selectionStart);
}

/** @param {typeof items} newer @param {number} index */
function showItems(newer, index) {
  items = newer;
  chosen = items.length > 0 ? index : -1;
  const options = items.map(({ label, description }, at) => {
    const parts = [make("strong", {}, label), make("span", { className: "muted ellipsis" }, description)];
    return make(
      "div",
      { id: `completion-${at}`, role: "option", ariaSelected: `${at === chosen}`, onclick: () => accept(at) },
      ...parts,
    );
  });
  list.replaceChildren(...options);
  list.hidden = items.length === 0;
  options[chosen]?.scrollIntoView({ block: "nearest" });
  if (chosen < 0) field.removeAttribute("aria-activedescendant");
  else field.setAttribute("aria-activedescendant", `completion-${chosen}`);
}

/** @param {number} index */
function accept(index) {
  if (completed !== beforeCaret()) return;
  field.setRangeText(items[index].text, 0, completed.length, "end");
  showItems([], -1);
  field.dispatchEvent(new Event("input"));
}

/** Tells whether the key was for the list. @param {KeyboardEvent} event */
export function handleCompletionKey(event) {
  if (items.length === 0 || event.shiftKey || event.altKey || completed !== beforeCaret()) return false;
  if (event.key === "ArrowDown") showItems(items, (chosen + 1) % items.length);
  else if (event.key === "ArrowUp") showItems(items, (Math.max(chosen, 0) + items.length - 1) % items.length);
  else if (event.key === "Escape") showItems([], -1);
  else if (event.key === "Tab" || (event.key === "Enter" && chosen >= 0)) accept(Math.max(chosen, 0));
  else return false;
  event.preventDefault();
  return true;
}

field.addEventListener("input", () => {
  const text = beforeCaret();
  if (text.length < 20_000 && /^\/|@/.test(text)) send({ type: "complete", text });
  else showItems([], -1);
});
field.addEventListener("blur", () => showItems([], -1));
// A press on the list must not take the focus, which would close it.
list.addEventListener("mousedown", (event) => event.preventDefault());

on("completions", ({ text, items, takesFirst }) => {
  if (text !== beforeCaret() || document.activeElement !== field) return;
  completed = text;
  showItems(items, takesFirst ? 0 : -1);
});
