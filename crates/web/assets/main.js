// Goes where the address says, and puts what the server sends in its place.

import "./keys.js";
import { openDraft, showState } from "./composer.js";
import { clearRows, showRows } from "./conversation.js";
import { actions, all, around, byId, fill, toast } from "./dom.js";
import { highlightIn } from "./highlight.js";
import { startNotifications } from "./notifications.js";
import { startOverview } from "./overview.js";
import { showDialog, showQuestions } from "./questions.js";
import { decorate } from "./review.js";
import { connect, on, request, show, watch } from "./socket.js";

let title = "";

/** The address is `/s/ID`, with `#workers`, `#details` or `#worker-N` after it. */
function followAddress() {
  const session = location.pathname.match(/^\/s\/(\w+)$/)?.[1].toUpperCase() ?? null;
  const number = location.hash.match(/^#worker-(\d{1,6})$/)?.[1];
  const worker = number ? Number(number) : null;
  const tab = ["workers", "details"].find((name) => location.hash === `#${name}`) ?? "chat";
  const isElsewhere = session !== watch.session;
  const hasOtherRows = isElsewhere || worker !== watch.worker;
  Object.assign(document.body.dataset, { view: session ? "session" : "home", tab });
  show({ session, worker, tab, ...(hasOtherRows && { first: null, open: [] }) });
  if (hasOtherRows) clearRows();
  if (!isElsewhere) return;
  for (const part of all(byId("session"), "[id^=part-]")) part.replaceChildren();
  showDialog("");
  title = "";
  showTitle();
  openDraft();
}

/** @param {string} address */
function go(address) {
  if (address !== location.pathname + location.hash) history.pushState(null, "", address);
  followAddress();
}

/** @param {string} session */
function open(session) {
  go(`/s/${session}`);
}

/** @param {string} tab */
function showTab(tab) {
  go(location.pathname + (tab === "chat" ? "" : `#${tab}`));
}

function showTitle() {
  const waiting = all(byId("overview"), "[data-state=waiting]").length;
  document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${title ? `${title} · ` : ""}cxagent`;
  const others = all(byId("overview"), "[data-state=waiting] > a:not([aria-current])").length;
  byId("home").dataset.waiting = others > 0 ? `${others}` : "";
  navigator.setAppBadge?.(waiting).catch(() => {});
}

/** @param {Record<string, string>} parts */
function showParts(parts) {
  for (const [name, html] of Object.entries(parts)) {
    if (name === "questions") showQuestions(html);
    else if (name === "dialog") showDialog(html);
    else fill(byId(`part-${name}`), html);
    highlightIn(byId(`part-${name}`));
  }
  if ("questions" in parts || "dialog" in parts) decorate();
  showTitle();
}

on("overview", ({ parts }) => showParts(parts));
on("update", ({ session, worker, state, parts, rows }) => {
  if (session !== watch.session) return;
  if (rows && worker === watch.worker) showRows(rows);
  if (state) showState(state);
  title = state?.title ?? title;
  showParts(parts);
});
on("error", ({ text }) => toast(text));
on("go", ({ session }) => open(session));
on("show", ({ tab }) => showTab(tab));
on("focus", ({ id }) => byId(id)?.focus());

actions.tab = (button) => showTab(button.value);
actions.worker = (button) => showTab(button.value ? `worker-${button.value}` : "chat");
actions.resume = () => request({ type: "resume" });
actions.theme = () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
  localStorage.setItem("cxagent.theme", root.theme);
};

document.addEventListener("click", (event) => {
  const pressed = around(event.target, "[data-do], [data-slash], [data-command], a[href^='/']");
  if (!pressed || (pressed.matches("a") && (event.ctrlKey || event.metaKey || event.shiftKey))) return;
  event.preventDefault();
  const { do: action, slash, command } = pressed.dataset;
  if (action) return actions[action](/** @type {HTMLButtonElement} */ (pressed));
  if (command) return request({ type: "command", command: JSON.parse(command) });
  if (!slash) return go(pressed.getAttribute("href") ?? "/");
  // Its result is a row of the conversation.
  showTab("chat");
  actions.latest(/** @type {HTMLButtonElement} */ (pressed));
  request({ type: "slash", line: slash });
});

window.addEventListener("popstate", followAddress);
startOverview(open);
startNotifications(open);
followAddress();
connect();
