// Files that go with the next message: pasted, dropped or picked. And files that come from the session.

import { actions, byId, make, messageOf, post, toast } from "./dom.js";
import { changeDraft, draft } from "./drafts.js";
import { watch } from "./socket.js";

const picker = /** @type {HTMLInputElement} */ (byId("files"));
/** @type {Set<File>} */
const uploading = new Set();

export function isUploading() {
  return uploading.size > 0;
}

/** @param {File} file */
async function attach(file) {
  const session = watch.session;
  if (!session) return;
  uploading.add(file);
  showChips();
  try {
    const saved = await post(`/ui/sessions/${session}/uploads?name=${encodeURIComponent(file.name)}`, file);
    changeDraft(session, (it) => it.attachments.push(saved));
  } catch (error) {
    toast(`${file.name} was not attached. ${messageOf(error)}`);
  }
  uploading.delete(file);
  showChips();
}

function showChips() {
  const session = watch.session ?? "";
  const attached = draft(session).attachments.map(({ name, path }) => {
    const onclick = () =>
      changeDraft(session, (it) => {
        it.attachments = it.attachments.filter((other) => other.path !== path);
      });
    const remove = make("button", { type: "button", className: "quiet", ariaLabel: `Remove ${name}`, onclick }, "✕");
    return make("span", { className: "chip" }, make("span", { className: "ellipsis" }, name), remove);
  });
  const waiting = [...uploading].map(({ name }) =>
    make("span", { className: "chip" }, make("span", { className: "spinner" }), name),
  );
  byId("attachments").replaceChildren(...attached, ...waiting);
}

document.addEventListener("draft", showChips);
actions.attach = () => picker.click();

picker.addEventListener("change", () => {
  [...(picker.files ?? [])].forEach(attach);
  picker.value = "";
});

byId("message").addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData ?? { files: [], types: [] };
  // Office programs put a picture of the copied text beside the text.
  const isText = types.some((type) => type === "text/html") && types.some((type) => type === "text/plain");
  if (files.length === 0 || isText) return;
  event.preventDefault();
  [...files].forEach(attach);
});

document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  byId("composer").classList.add("dropping");
});
document.addEventListener("dragleave", () => byId("composer").classList.remove("dropping"));
document.addEventListener("drop", (event) => {
  byId("composer").classList.remove("dropping");
  const files = [...(event.dataTransfer?.files ?? [])];
  if (files.length === 0) return;
  event.preventDefault();
  if (watch.session) files.forEach(attach);
  else toast("Open a session first, and then drop the files.");
});

// A download that is refused would show only that it failed, and not why.
actions.download = async (link) => {
  const href = link.getAttribute("href") ?? "";
  const stop = new AbortController();
  const response = await fetch(href, { signal: stop.signal }).catch(() => null);
  if (!response?.ok) return toast((await response?.json())?.error ?? "The server cannot be reached.");
  stop.abort();
  make("a", { href, download: "" }).click();
};
