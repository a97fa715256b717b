// A review's own controls: the layout of diffs, and the comments on lines, which are part of the draft.

import { submit } from "./composer.js";
import { actions, all, around, byId, make } from "./dom.js";
import { changeDraft, draft } from "./drafts.js";
import { show, watch } from "./socket.js";

const LAYOUT = "cxagent.layout";
const dialog = byId("part-dialog");

/** @param {HTMLElement} side */
function placeOf(side) {
  return {
    file: around(side, "[data-file]")?.dataset.file ?? "",
    line: Number(side.querySelector(".number")?.textContent),
    is_removed: side.matches(".removed"),
    code: side.querySelector(".line")?.textContent ?? "",
  };
}

/** @param {ReturnType<typeof placeOf>} a @param {ReturnType<typeof placeOf>} b */
function isSamePlace(a, b) {
  return a.file === b.file && a.line === b.line && a.is_removed === b.is_removed && a.code === b.code;
}

/** @param {HTMLElement} side @param {string} text */
function addField(side, text) {
  const place = placeOf(side);
  const field = make("textarea", {
    className: "comment",
    rows: 1,
    value: text,
    ariaLabel: `Your comment on line ${place.line}`,
  });
  field.placeholder = "What should change here?";
  field.dataset.own = JSON.stringify(place);
  field.oninput = () =>
    changeDraft(watch.session ?? "", (it) => {
      it.comments = it.comments.filter((comment) => !isSamePlace(comment, place));
      if (field.value.trim()) it.comments.push({ ...place, text: field.value.trim() });
    });
  field.onkeydown = (event) => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    all(side, ".number")[0].focus();
    if (!field.value.trim()) field.remove();
  };
  side.append(field);
  return field;
}

/** Puts back what the server's HTML does not have. */
export function decorate() {
  const layout = localStorage.getItem(LAYOUT) ?? (innerWidth >= 1100 ? "split" : "inline");
  document.body.dataset.layout = layout;
  for (const button of all(document, "[data-do=layout]"))
    button.ariaPressed = `${button.getAttribute("value") === layout}`;

  const { comments } = draft(watch.session ?? "");
  for (const side of all(dialog, ".side:has(.comment)")) {
    const [field] = all(side, ".comment");
    if (field.dataset.own !== JSON.stringify(placeOf(side))) field.remove();
  }
  for (const side of comments.length > 0 ? all(dialog, ".side:has(button):not(:has(.comment))") : []) {
    const comment = comments.find((it) => isSamePlace(it, placeOf(side)));
    if (comment) addField(side, comment.text);
  }
  showCount();
}

function showCount() {
  const count = draft(watch.session ?? "").comments.length;
  const textContent = count > 0 ? `Send comments (${count})` : "Send comments";
  Object.assign(document.getElementById("send-comments") ?? {}, { disabled: count === 0, textContent });
}

document.addEventListener("draft", showCount);
actions.item = (button) => show({ item: button.value });

actions.layout = (button) => {
  localStorage.setItem(LAYOUT, button.value);
  decorate();
};

actions.comment = (button) => {
  const side = around(button, ".side");
  if (side) (all(side, ".comment")[0] ?? addField(side, "")).focus();
};

actions["send-comments"] = () => {
  all(dialog, ".close")[0]?.click();
  submit((it) => ({ text: "", attachments: [], comments: it.comments.splice(0) }));
};
