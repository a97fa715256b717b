// What the user has written for each session and the session does not have yet. It is kept in the browser, so it
// survives a reload, a closed tab and a restart of the server.

import { toast } from "./dom.js";

/**
 * @typedef {{name: string, path: string}} Attachment
 * @typedef {{file: string, line: number, is_removed: boolean, code: string, text: string}} Comment
 * @typedef {{text: string, attachments: Attachment[], comments: Comment[]}} Writing
 * @typedef {Writing & {key: string, at: number, wasTried: boolean, seen: {epoch: string, inputs: number}}} Outgoing
 * @typedef {Writing & {version: 1, outbox: Outgoing[], returnedKeys: string[], folder: string}} Draft
 */

const PREFIX = "cxagent.draft.";
/** Those that the browser had no room for. @type {Map<string, Draft>} */
const unsaved = new Map();

/** @param {string} session @returns {Draft} */
export function draft(session) {
  const empty = { version: 1, text: "", attachments: [], comments: [], outbox: [], returnedKeys: [], folder: "" };
  return unsaved.get(session) ?? { ...empty, ...JSON.parse(localStorage.getItem(PREFIX + session) ?? "{}") };
}

/** Reads it anew first, since another tab may have changed it. @param {string} session @param {(draft: Draft) => void} change */
export function changeDraft(session, change) {
  const changed = draft(session);
  change(changed);
  const { text, attachments, comments, outbox, returnedKeys } = changed;
  try {
    if ([text, attachments, comments, outbox, returnedKeys].some((part) => part.length > 0)) {
      localStorage.setItem(PREFIX + session, JSON.stringify(changed));
    } else {
      localStorage.removeItem(PREFIX + session);
    }
    unsaved.delete(session);
  } catch {
    if (!unsaved.has(session)) toast("The browser has no room to keep this draft, so a reload would lose it.");
    unsaved.set(session, changed);
  }
  document.dispatchEvent(new Event("draft"));
}

/** Puts writing back in front of what has been written since. @param {Draft} into @param {Writing} writing */
export function restore(into, writing) {
  into.text = [writing.text, into.text].filter(Boolean).join("\n\n");
  into.attachments.unshift(...writing.attachments);
  into.comments.unshift(...writing.comments);
}

export function sessionsWithDrafts() {
  const saved = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  return new Set([...saved.map((key) => key.slice(PREFIX.length)), ...unsaved.keys()]);
}

window.addEventListener("storage", () => document.dispatchEvent(new Event("draft")));
