// The list of sessions: searching it, starting a session and stopping one.

import { actions, all, around, byId, messageOf, post, toast } from "./dom.js";
import { changeDraft, draft, restore } from "./drafts.js";
import { show, watch } from "./socket.js";

const dialog = /** @type {HTMLDialogElement} */ (byId("start"));
const form = /** @type {HTMLFormElement} */ (dialog.firstElementChild);
const folder = /** @type {HTMLInputElement} */ (byId("folder"));
const search = /** @type {HTMLInputElement} */ (byId("search"));
/** A session that is gone, whose draft the new one gets. @type {string | null} */
let inherited = null;

/** @param {string} typed @param {string | null} from */
function offerStart(typed, from) {
  inherited = from;
  form.reset();
  folder.value = typed;
  all(form, ".problem")[0].textContent = "";
  show({ folder: typed });
  dialog.showModal();
}

/** @param {(session: string) => void} open */
export function startOverview(open) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      const { id } = await post(
        "/api/sessions",
        JSON.stringify({ folder: folder.value, worktree: new FormData(form).has("worktree") }),
      );
      const from = inherited;
      if (from) changeDraft(id, (it) => restore(it, draft(from)));
      if (from) changeDraft(from, (it) => Object.assign(it, { text: "", attachments: [], comments: [] }));
      dialog.close();
      open(id);
    } catch (error) {
      all(form, ".problem")[0].textContent = messageOf(error);
    }
    form.ariaBusy = null;
  });
}

search.addEventListener("input", () => show({ search: search.value, listed: 0 }));
folder.addEventListener("input", () => show({ folder: folder.value }));
dialog.addEventListener("close", () => show({ folder: null }));

actions.new = () => offerStart("", null);
actions.restart = () => offerStart(draft(watch.session ?? "").folder, watch.session);
actions.dismiss = (button) => /** @type {HTMLDialogElement} */ (around(button, "dialog")).close();
actions.more = (button) => show({ listed: Number(button.value) });

actions.folder = (button) => {
  folder.value = button.value;
  all(form, "[type=submit]")[0].focus();
  show({ folder: folder.value });
};

actions.end = (button) => {
  if (!confirm("Stop this session, with its turn and its commands? You can resume it later.")) return;
  post(`/api/sessions/${button.value}/stop`).catch((error) => toast(messageOf(error)));
};
