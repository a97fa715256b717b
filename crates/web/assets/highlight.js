// Colours the code that is in view. The server finds the tokens.

import { all, post } from "./dom.js";

/** @typedef {[string, string | null][]} Pieces */

const MOST_KEPT = 200;
const MOST_CHARACTERS = 120_000;
/** By language and text. @type {Map<string, Pieces[]>} */
const known = new Map();
/** @type {WeakSet<Element>} */
const asking = new WeakSet();

const visible = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) continue;
      visible.unobserve(target);
      colour(/** @type {HTMLElement} */ (target));
    }
  },
  { rootMargin: "400px" },
);

/** @param {Element} root */
export function highlightIn(root) {
  for (const block of all(root, "[data-language]")) visible.observe(block);
}

/** A diff's old and new lines are two texts. @param {HTMLElement} block */
async function colour(block) {
  if (asking.has(block)) return;
  asking.add(block);
  const before = block.textContent;
  const sides = block.querySelector(".removed, .twin") ? [":not(.added) > .line", ":not(.removed) > .line"] : [".line"];
  for (const side of sides) {
    const other = side.includes(".added") && block.querySelector(".twin") ? ".same" : ".twin";
    const lines = all(block, side).filter((line) => !line.parentElement?.matches(other));
    await colourLines(block.dataset.language ?? "", lines).catch(() => {});
  }
  asking.delete(block);
  // A reply that is arriving may have grown meanwhile.
  if (block.isConnected && block.textContent !== before) setTimeout(() => visible.observe(block), 150);
}

/** @param {string} language @param {HTMLElement[]} elements */
async function colourLines(language, elements) {
  let room = MOST_CHARACTERS;
  const lines = elements.map((line) => line.textContent ?? "");
  const end = lines.findIndex((line) => {
    room -= line.length + 3;
    return room < 0;
  });
  const question = JSON.stringify({ language, lines: end < 0 ? lines : lines.slice(0, end) });
  /** @type {Pieces[]} */
  const answer = known.get(question) ?? (await post("/ui/highlight", question));
  if (known.size >= MOST_KEPT) known.clear();
  known.set(question, answer);
  for (const [index, pieces] of answer.entries()) {
    const line = elements[index];
    const isColoured = line.childElementCount === pieces.filter(([, token]) => token).length;
    if (line.textContent !== lines[index] || isColoured) continue;
    const piece = (/** @type {Pieces[0]} */ [text, token]) =>
      token ? Object.assign(document.createElement("span"), { className: `token-${token}`, textContent: text }) : text;
    line.replaceChildren(...pieces.map(piece));
  }
}
