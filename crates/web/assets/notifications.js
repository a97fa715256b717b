// Calls the user back when any session asks or ends a turn, unless they are looking at it.

import { actions, byId, toast } from "./dom.js";
import { isPresent, on, watch } from "./socket.js";

const isPossible = "Notification" in window && "serviceWorker" in navigator;
// A browser refuses a service worker under a certificate that it does not trust.
const worker = navigator.serviceWorker?.register("/assets/worker.js", { scope: "/" }).then(
  () => navigator.serviceWorker.ready,
  () => undefined,
);

function showButton() {
  byId("notify").hidden = isPossible && Notification.permission === "granted";
}

actions.notify = async () => {
  if (!isPossible)
    return toast(
      "This browser shows notifications only over HTTPS, or from the home screen. notify.url needs neither.",
    );
  const isGranted = (await Notification.requestPermission()) === "granted";
  toast(
    isGranted
      ? "Notifications are on while this page is open."
      : "Allow notifications in the browser's settings for this site.",
  );
  showButton();
};

/** @param {(session: string) => void} open */
export function startNotifications(open) {
  showButton();
  navigator.serviceWorker?.addEventListener("message", (event) => open(event.data.session));
  navigator.serviceWorker?.startMessages();
  on("alert", async ({ alert: { session, title, text, number } }) => {
    byId("announcer").textContent = `${title}: ${text}`;
    if (!isPossible || Notification.permission !== "granted" || (isPresent() && watch.session === session)) return;
    // With one tag, several tabs show it once.
    const options = { body: text, tag: `${session}-${number}`, icon: "/assets/icon-192.png", data: { session } };
    const registration = await worker;
    if (registration) return registration.showNotification(title, options);
    new Notification(title, options).onclick = () => {
      window.focus();
      open(session);
    };
  });
}
