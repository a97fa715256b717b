// The service worker. Phones show notifications only through one. It caches nothing.

const scope = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

scope.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.data.session));
});

/** @param {string} session */
async function show(session) {
  const [page] = await scope.clients.matchAll({ type: "window", includeUncontrolled: true });
  if (!page) return scope.clients.openWindow(`/s/${session}`);
  page.postMessage({ session });
  return page.focus();
}
