// Questions and lists. Each is a form whose fields go to the server as they are.

import { reveal } from "./conversation.js";
import { actions, all, around, byId, fill, fitHeight, make } from "./dom.js";
import { on, request, show, watch } from "./socket.js";

/** A press that was meant for something else must not answer a question that has just appeared. */
const GUARD = 400;
const dialog = /** @type {HTMLDialogElement} */ (byId("part-dialog"));

let guardTimer = 0;

/** @param {HTMLElement[]} cards */
function guard(cards) {
  for (const card of cards) card.classList.add("new");
  clearTimeout(guardTimer);
  guardTimer = window.setTimeout(() => {
    for (const card of cards) card.classList.remove("new");
  }, GUARD);
}

/** @param {string} html */
export function showQuestions(html) {
  const container = byId("part-questions");
  const before = new Set(container.children);
  const hadFocus = container.contains(document.activeElement);
  fill(container, html);
  const added = all(container, ".question").filter((card) => !before.has(card));
  // When one goes, the next takes its place.
  if (added.length > 0 || container.children.length !== before.size) guard(all(container, ".question"));
  for (const card of added) {
    all(card, "textarea").forEach(fitHeight);
    if (card.querySelector(".stepper")) goToStep(card, 0, false);
  }
  if (added.length > 0) {
    byId("announcer").textContent = added[0].querySelector("h2")?.textContent ?? "";
    reveal(added[0]);
  }
  // Never from a text field, where the next key could answer it.
  if (document.activeElement !== document.body) return;
  const next = all(container, ".question")[0] ?? (hadFocus && matchMedia("(hover: hover)").matches && byId("message"));
  if (next) next.focus({ preventScroll: true });
}

/** @param {string} html */
export function showDialog(html) {
  const key = () => all(dialog, "form")[0]?.dataset.question;
  const before = key();
  const wasReview = dialog.querySelector(".review");
  fill(dialog, html);
  const isNew = key() !== before;
  if (isNew && !(wasReview && dialog.querySelector(".review"))) {
    if (watch.filter || watch.item) show({ filter: "", item: null });
    for (const field of dialog.querySelectorAll("input")) field.value = "";
  }
  if (!html) return dialog.close();
  if (!dialog.open) {
    byId("toast").hidePopover();
    dialog.showModal();
  }
  if (!isNew) return;
  const start = matchMedia("(hover: hover)").matches ? "#filter, .pane" : ".option, .pane";
  all(dialog, start)
    .at(start.startsWith("#") || !dialog.querySelector(".pane") ? 0 : -1)
    ?.focus();
  dialog.querySelector(".selected")?.scrollIntoView({ block: "nearest" });
}

/** @param {HTMLElement} form @param {number} index @param {boolean} takesFocus */
function goToStep(form, index, takesFocus = true) {
  const steps = all(form, ".step");
  for (const [at, step] of steps.entries()) step.hidden = at !== index;
  for (const [at, name] of all(form, ".stepper li").entries()) name.ariaCurrent = at === index ? "step" : null;
  const isLast = index === steps.length - 1;
  const hidden = { "[data-do=previous]": index === 0, "[data-do=next]": isLast, ".finish": !isLast };
  for (const [selector, isHidden] of Object.entries(hidden)) {
    for (const button of all(form, selector)) button.hidden = isHidden;
  }
  const summary = steps
    .slice(0, -1)
    .flatMap((step) => [
      make("dt", {}, step.querySelector("legend")?.textContent ?? ""),
      make("dd", {}, answerIn(step)),
    ]);
  steps[index].querySelector(".answers")?.replaceChildren(...summary);
  all(steps[index], "textarea").forEach(fitHeight);
  if (takesFocus)
    (all(steps[index], "input:not([type=hidden]), textarea, button")[0] ?? all(form, ".finish")[0]).focus();
}

/** @param {HTMLElement} step */
function answerIn(step) {
  const chosen = all(step, "label:has(:checked) strong, .sortable strong").map((label) => label.textContent);
  const fields = /** @type {HTMLInputElement[]} */ (all(step, "[name^=text-]"));
  const typed = fields.map(({ type, value }) => (type === "password" && value ? "••••••" : value));
  return [...chosen, ...typed].filter(Boolean).join(", ") || "—";
}

/** @param {HTMLElement} form */
function currentStep(form) {
  return all(form, ".step").findIndex((step) => !step.hidden);
}

/** @param {HTMLElement} form */
function isStepValid(form) {
  const fields = /** @type {HTMLInputElement[]} */ (all(form, ".step:not([hidden]) :is(input, textarea)"));
  const hasOwnAnswer = fields.some((field) => field.matches(".own") && field.value.trim());
  return hasOwnAnswer || fields.every((field) => field.reportValidity());
}

/** @param {HTMLElement} button */
function formOf(button) {
  return /** @type {HTMLElement} */ (around(button, "form"));
}

/** @param {HTMLElement} button @param {"previousElementSibling" | "nextElementSibling"} towards */
function move(button, towards) {
  const item = around(button, "li");
  // Moving the neighbour keeps the focus on the button.
  const neighbour = item?.[towards];
  if (neighbour) item?.[towards === "nextElementSibling" ? "before" : "after"](neighbour);
}

actions.next = (button) => isStepValid(formOf(button)) && goToStep(formOf(button), currentStep(formOf(button)) + 1);
actions.previous = (button) => goToStep(formOf(button), currentStep(formOf(button)) - 1);
actions.raise = (button) => move(button, "previousElementSibling");
actions.lower = (button) => move(button, "nextElementSibling");
actions.enter = (button) => all(formOf(button), "[data-enter]:not([hidden]), .items .option")[0]?.click();

actions.remove = (button) => {
  all(formOf(button), "[data-do=add-step]")[0].focus();
  around(button, "li")?.remove();
};

actions["add-step"] = (button) => {
  const [list] = all(formOf(button), ".steps");
  list.append(formOf(button).querySelector("template")?.content.cloneNode(true) ?? "");
  list.lastElementChild?.querySelector("textarea")?.focus();
};

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || !form.dataset.question) return;
  event.preventDefault();
  const button = /** @type {HTMLButtonElement | null} */ (event.submitter);
  if (form.matches(".new") || (!button?.formNoValidate && !isStepValid(form))) return;
  for (const problem of all(form, ".problem")) problem.textContent = "";
  const isSent = request({ type: "answer", question: form.dataset.question, fields: [...new FormData(form, button)] });
  if (isSent && button?.dataset.then) request({ type: "slash", line: button.dataset.then });
});

document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLTextAreaElement) fitHeight(target);
  if (!(target instanceof HTMLInputElement)) return;
  if (target.id === "filter") show({ filter: target.value });
  // An answer of one's own and a single choice exclude each other.
  const others = all(around(target, ".options") ?? target, target.type === "radio" ? ".own" : "[type=radio]");
  for (const other of others) Object.assign(other, other.matches(".own") ? { value: "" } : { checked: false });
});

dialog.addEventListener("cancel", (event) => {
  event.preventDefault();
  all(dialog, ".close")[0]?.click();
});
// A browser closes it anyway at the second Esc.
dialog.addEventListener("close", () => !dialog.open && all(dialog, ".close")[0]?.click());

on("problem", ({ question, step, text }) => {
  const [form] = all(document, `[data-question="${question}"]`);
  if (!form) return;
  if (step !== null && form.querySelector(".stepper")) goToStep(form, step);
  all(form, ".problem")[0].textContent = text;
});
