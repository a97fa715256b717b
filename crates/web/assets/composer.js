// The message that is being written, and those on their way to the session.

import { isUploading } from "./attachments.js";
import { handleCompletionKey } from "./completion.js";
import { followEnd } from "./conversation.js";
import { actions, byId, fitHeight, make, toast } from "./dom.js";
import { changeDraft, draft, restore, sessionsWithDrafts } from "./drafts.js";
import { isConnected, on, request, send, watch } from "./socket.js";

/** An older message is no longer sent unasked. */
const STALE = 60 * 60_000;

const field = /** @type {HTMLTextAreaElement} */ (byId("message"));
const hasKeyboard = matchMedia("(hover: hover)");
const NO_STATE = { epoch: "", inputs: 0, folder: "", isBusy: false };
let state = NO_STATE;

export function openDraft() {
  state = NO_STATE;
  byId("halt").hidden = true;
  document.dispatchEvent(new Event("draft"));
  if (hasKeyboard.matches) field.focus();
}

/** @param {typeof NO_STATE} newer */
export function showState(newer) {
  state = newer;
  byId("halt").hidden = !state.isBusy;
  field.placeholder = state.isBusy ? "Queue a message for the next step" : "Send a message";
}

/** Moves a part of the draft to the outbox. @param {(draft: import("./drafts.js").Draft) => import("./drafts.js").Writing} take */
export function submit(take) {
  if (!watch.session) return;
  const key = crypto.getRandomValues(new Uint32Array(3)).join("-");
  const seen = { epoch: state.epoch, inputs: state.inputs };
  changeDraft(watch.session, (it) => it.outbox.push({ ...take(it), key, seen, at: Date.now(), wasTried: false }));
  sendOutbox(watch.session, key);
  followEnd();
}

/** @param {string} session @param {string} [only] */
function sendOutbox(session, only) {
  if (!isConnected()) return;
  for (const { key, text, comments, attachments, wasTried, seen, at } of draft(session).outbox) {
    if (only && key !== only) continue;
    if (Date.now() - at > STALE) {
      settle(session, key, "A message from an hour ago or more was never confirmed. It is back in its draft.");
      continue;
    }
    changeDraft(session, (it) => Object.assign(it.outbox.find((own) => own.key === key) ?? {}, { wasTried: true }));
    const paths = attachments.map((attachment) => attachment.path);
    send({ type: "submit", session, key, text, comments, attachments: paths, firstTry: wasTried ? seen : null });
  }
}

/** With a `problem`, the message goes back to the draft. @param {string} session @param {string} key @param {string} [problem] */
function settle(session, key, problem) {
  changeDraft(session, (it) => {
    const sent = it.outbox.find((own) => own.key === key);
    it.outbox = it.outbox.filter((own) => own !== sent);
    if (sent && problem !== undefined) restore(it, sent);
  });
  if (problem) toast(problem);
}

function showDraft() {
  const session = watch.session;
  if (!session) return;
  const { text, outbox } = draft(session);
  if (field.value !== text) field.value = text;
  fitHeight(field);
  const waiting = outbox.map(({ key, text, wasTried }) => {
    const takeBack = make("button", { className: "quiet", onclick: () => settle(session, key, "") }, "Take back");
    const label = make("span", { className: "badge" }, wasTried ? "Sending" : "Waits for the connection");
    const start = make("span", { className: "grow ellipsis" }, text.slice(0, 200));
    return make("div", { className: "waiting" }, label, start, wasTried ? "" : takeBack);
  });
  byId("outbox").replaceChildren(...waiting);
}

function sendDraft() {
  const { text, attachments } = draft(watch.session ?? "");
  if (isUploading()) return toast("Wait until the files are attached.");
  if (!text.trim() && attachments.length === 0) return;
  // A command takes no files, so they wait for the next message.
  const isCommand = /^(!(?!\[\S)|\/[^\s/]+(\s|$))/.test(text);
  submit((it) => {
    it.text = "";
    return { text, attachments: isCommand ? [] : it.attachments.splice(0), comments: [] };
  });
  field.dispatchEvent(new Event("input"));
}

field.addEventListener("input", () => {
  const text = field.value;
  if (watch.session) changeDraft(watch.session, (it) => Object.assign(it, { text, folder: state.folder || it.folder }));
});

field.addEventListener("keydown", (event) => {
  if (event.isComposing || handleCompletionKey(event)) return;
  // On a phone Enter is the only way to a new line.
  const sends = event.ctrlKey || event.metaKey || (hasKeyboard.matches && !event.shiftKey && !event.altKey);
  if (event.key === "Enter" && sends) {
    event.preventDefault();
    sendDraft();
  } else if (event.key === "Escape" && state.isBusy) {
    request({ type: "command", command: "stop" });
  }
});

byId("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  sendDraft();
});

byId("composer").addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLSelectElement)) return;
  if (!request({ type: "command", command: { set_mode: target.value } })) target.value = target.dataset.value ?? "";
});

actions.write = () => field.focus();
document.addEventListener("draft", showDraft);
on("connected", () => {
  for (const session of sessionsWithDrafts()) sendOutbox(session);
});
on("delivered", ({ session, key }) => settle(session, key));
on("refused", ({ session, key, text }) => settle(session, key, text));
on("returned", ({ session, key, text }) => {
  changeDraft(session, (it) => {
    if (!it.returnedKeys.includes(key)) restore(it, { text, attachments: [], comments: [] });
    it.returnedKeys = [...it.returnedKeys.slice(-19), key];
  });
  send({ type: "saved", key });
});
