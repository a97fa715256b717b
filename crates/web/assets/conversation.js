// The rows of the conversation, and keeping its end in view.

import { actions, around, byId, fill, make, toast } from "./dom.js";
import { highlightIn } from "./highlight.js";
import { show, watch } from "./socket.js";

const scroller = byId("scroller");
const container = byId("rows");
/** @type {Map<number, HTMLElement>} */
const rows = new Map();
let earlier = 0;
let isFollowing = true;
/** The user has unfolded a row, which should stay where it is. */
let holdsStill = false;
let lastTop = 0;

export function clearRows() {
  rows.clear();
  container.replaceChildren();
  byId("earlier").hidden = true;
  followEnd();
}

/** @param {{first: number, earlier: number, count: number, changed: [number, string][]}} update */
export function showRows({ first, count, changed, ...more }) {
  const top = container.firstElementChild;
  const oldFirst = top instanceof HTMLElement ? Number(top.dataset.index) : 0;
  // Reading it makes the browser lay the page out.
  const fromEnd = first < oldFirst ? scroller.scrollHeight - scroller.scrollTop : 0;
  for (const [index, row] of rows) {
    if (index >= first && index < count) continue;
    row.remove();
    rows.delete(index);
  }
  for (const [index, html] of changed) {
    let row = rows.get(index);
    if (!row) {
      row = make("div", { className: "row" });
      row.dataset.index = `${index}`;
      rows.set(index, row);
      container.insertBefore(row, index < oldFirst ? (rows.get(oldFirst) ?? null) : null);
    }
    fill(row, html);
    highlightIn(row);
  }
  watch.first = first;
  earlier = more.earlier;
  byId("earlier").hidden = first === 0;
  if (first < oldFirst) scroller.scrollTop = scroller.scrollHeight - fromEnd;
}

export function followEnd() {
  holdsStill = false;
  setFollowing(true);
  scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
}

/** Shows the start of a new question, unless the user is reading further up. @param {HTMLElement} card */
export function reveal(card) {
  if (!isFollowing || card.offsetHeight < scroller.clientHeight - 32) return;
  setFollowing(false);
  card.scrollIntoView({ block: "start" });
}

/** @param {boolean} follows */
function setFollowing(follows) {
  isFollowing = follows;
  byId("latest").hidden = follows;
}

function isAtEnd() {
  return scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
}

scroller.addEventListener("scroll", () => {
  // Growing content also moves the end away, and only the user moves up.
  if (isAtEnd() || scroller.scrollTop < lastTop) setFollowing(isAtEnd());
  lastTop = scroller.scrollTop;
  if (!isFollowing && lastTop < 600 && watch.first) show({ first: earlier });
});

const sizes = new ResizeObserver(() => {
  if (holdsStill || !isFollowing) setFollowing(isAtEnd());
  else followEnd();
  holdsStill = false;
});
sizes.observe(byId("content"));
sizes.observe(scroller);

actions.latest = followEnd;
actions.earlier = () => show({ first: earlier });

actions.unfold = (button) => {
  const index = Number(around(button, ".row")?.dataset.index);
  holdsStill = true;
  show({ open: watch.open.includes(index) ? watch.open.filter((it) => it !== index) : [...watch.open, index] });
};

actions.copy = async (button) => {
  const code = button.previousElementSibling;
  if (!code) return;
  // Over plain HTTP a page has no clipboard.
  if (!navigator.clipboard) return getSelection()?.selectAllChildren(code);
  await navigator.clipboard.writeText(code.textContent ?? "");
  toast("Copied");
};
