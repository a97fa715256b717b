// The keys that do more than Tab and Enter.

import { all, around, byId } from "./dom.js";

/** Where the arrow keys go from item to item. */
const LISTS = [
  [".pane", "button.number"],
  [".review .files", ".option"],
  ["dialog", "#filter, #folder, .items .option"],
  ["#overview", "#search, li > a"],
  [".question .options", "button.option"],
];

/** Tells whether the focus was in a list. @param {EventTarget | null} from @param {number} by */
function step(from, by) {
  for (const [container, selector] of LISTS) {
    const list = around(from, container);
    if (!list) continue;
    const items = all(list, selector);
    const at = items.indexOf(/** @type {HTMLElement} */ (from));
    items[Math.max(at + by, 0)]?.focus();
    return items.length > 0;
  }
  return false;
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  const isTyping = around(target, "textarea, select, input:not([type=radio], [type=checkbox])");
  const [question] = all(byId("part-questions"), ".question");
  if (event.defaultPrevented || event.isComposing) return;
  if ((event.ctrlKey || event.metaKey) && key === "k") {
    if (!byId("search").offsetParent) byId("home").click();
    byId("search").focus();
  } else if (event.altKey && key === "ArrowUp" && question) {
    question.focus();
  } else if (/^[1-9]$/.test(key) && !hasModifier && !isTyping && !event.repeat && around(target, ".question")) {
    all(around(target, ".question") ?? question, `[aria-keyshortcuts="${key}"]`)[0]?.click();
  } else if ((key === "ArrowDown" || key === "ArrowUp") && !hasModifier && !around(target, "textarea, select")) {
    if (!step(target, key === "ArrowDown" ? 1 : -1)) return;
  } else {
    return;
  }
  event.preventDefault();
});
