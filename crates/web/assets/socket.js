// The connection to the server. The page says what it shows, so a new connection needs to know nothing of the last.

import { byId, toast } from "./dom.js";

/** The server pings every ten seconds. */
const SILENCE = 25_000;
/** After this long without a key or a touch, the user counts as away. */
const IDLE = 60_000;

export const watch = {
  /** @type {string | null} */
  session: null,
  /** @type {number | null} */
  worker: null,
  /** @type {number | null} */
  first: null,
  /** @type {number[]} */
  open: [],
  tab: "chat",
  search: "",
  listed: 0,
  /** @type {string | null} */
  folder: null,
  filter: "",
  /** @type {string | null} */
  item: null,
};

/** @type {Record<string, ((message: any) => void)[]>} */
const listeners = {};
/** @type {WebSocket | undefined} */
let socket;
let lastHeard = 0;
let lastInput = Date.now();
let failures = 0;
let retry = 0;
let wasPresent = false;

/** `connected` is the page's own; the other types are the server's. @param {string} type @param {(message: any) => void} listener */
export function on(type, listener) {
  listeners[type] = [...(listeners[type] ?? []), listener];
}

/** @param {{type: string}} message */
function dispatch(message) {
  for (const listener of listeners[message.type] ?? []) listener(message);
}

export function isConnected() {
  return socket?.readyState === WebSocket.OPEN;
}

/** Tells whether there was a connection. @param {object} message */
export function send(message) {
  if (isConnected()) socket?.send(JSON.stringify(message));
  return isConnected();
}

/** For what the user has pressed, which must not fail in silence. @param {object} message */
export function request(message) {
  if (!send(message)) toast("There is no connection to the server. Try again when it is back.");
  return isConnected();
}

/** @param {Partial<typeof watch>} change */
export function show(change) {
  send({ type: "watch", ...Object.assign(watch, change) });
}

export function isPresent() {
  return !document.hidden && document.hasFocus() && Date.now() - lastInput < IDLE;
}

function sendPresence() {
  wasPresent = isPresent();
  send({ type: "presence", isPresent: wasPresent });
}

export function connect() {
  clearTimeout(retry);
  const earlier = socket;
  const own = new WebSocket(`${location.origin.replace("http", "ws")}/ui/socket`);
  socket = own;
  earlier?.close();
  lastHeard = Date.now();
  own.onopen = () => {
    failures = 0;
    byId("offline").hidden = true;
    sendPresence();
    show({});
    dispatch({ type: "connected" });
  };
  own.onmessage = (event) => {
    lastHeard = Date.now();
    if (socket !== own) return;
    send({ type: "drawn" });
    JSON.parse(event.data).forEach(dispatch);
  };
  own.onclose = () => socket === own && reconnectLater();
}

function reconnectLater() {
  byId("offline").hidden = false;
  retry = window.setTimeout(connect, Math.min(250 * 2 ** failures++, 3000));
  // A socket does not say why it was refused.
  fetch("/", { method: "HEAD" }).then(
    (response) => response.status === 401 && location.reload(),
    () => {},
  );
}

/** After a phone's sleep the socket may look open and be dead. */
function checkConnection() {
  if (Date.now() - lastHeard < SILENCE) return;
  byId("offline").hidden = false;
  connect();
}

function noteInput() {
  lastInput = Date.now();
  if (isPresent() !== wasPresent) sendPresence();
}

on("ping", sendPresence);
setInterval(checkConnection, 2000);
document.addEventListener("visibilitychange", () => {
  checkConnection();
  noteInput();
});
window.addEventListener("online", connect);
for (const type of ["focus", "blur", "keydown", "pointerdown", "wheel"]) window.addEventListener(type, noteInput);
