// Finding, making and updating elements. HTML comes only from the server, which has escaped every text in it.

/** @param {string} id @returns {HTMLElement} */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {ParentNode} root @param {string} selector @returns {HTMLElement[]} */
export function all(root, selector) {
  return [.../** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll(selector))];
}

/** @param {EventTarget | null} from @param {string} selector @returns {HTMLElement | null} */
export function around(from, selector) {
  return from instanceof Element ? from.closest(selector) : null;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/** What a press on an element with this `data-do` does. @type {Record<string, (button: HTMLButtonElement) => unknown>} */
export const actions = {};

/** Changes only what differs, so that the focus, a selection and typed text stay. @param {Element} element @param {string} html */
export function fill(element, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  updateChildren(element, template.content);
}

/** Elements with `data-own` are the script's, and stay. @param {Element} old @param {ParentNode} fresh */
function updateChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map(idOf));
  const existing = [...old.childNodes].filter((node) => !(node instanceof Element && node.hasAttribute("data-own")));
  const unnamed = existing.filter((node) => !idOf(node));
  const named = new Map(existing.filter(idOf).map((node) => [idOf(node), node]));
  const matches = wanted.map((node) => {
    const match = idOf(node) ? named.get(idOf(node)) : unnamed[0]?.nodeName === node.nodeName && unnamed.shift();
    return match || null;
  });
  for (const node of [...unnamed, ...[...named.values()].filter((it) => !ids.has(idOf(it)))]) node.remove();

  let next = old.firstChild;
  for (const [index, node] of wanted.entries()) {
    while (next instanceof Element && next.hasAttribute("data-own")) next = next.nextSibling;
    const match = matches[index];
    if (match) update(match, node);
    if (match && match === next) next = match.nextSibling;
    else old.insertBefore(match ?? node, next);
  }
}

/** @param {Node} node */
function idOf(node) {
  return node instanceof Element ? (node.getAttribute("id") ?? "") : "";
}

/** @param {Node} old @param {Node} fresh */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  const isHighlighted = old.className === "line" && fresh.className === "line" && old.textContent === fresh.textContent;
  if (old.hasAttribute("data-keep") || isHighlighted) return;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  updateChildren(old, fresh);
  if (old instanceof HTMLSelectElement) old.value = old.dataset.value ?? old.value;
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  const element = byId("toast");
  element.textContent = text;
  // Shown anew, it lies above a dialog that was opened since.
  element.hidePopover();
  element.showPopover();
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => element.hidePopover(), 3000 + 60 * text.length);
}

/** Makes a text field as tall as its text. @param {HTMLElement} field */
export function fitHeight(field) {
  if (CSS.supports("field-sizing", "content")) return;
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight + 2}px`;
}

/** The error is the server's own explanation. @param {string} path @param {BodyInit} [body] @returns {Promise<any>} */
export async function post(path, body) {
  const response = await fetch(path, { method: "POST", body }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? `The server answered ${response.status}.`);
  return answer;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
