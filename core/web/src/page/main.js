// Starts the script. One copy serves its window and every same-origin frame inside, so that uids
// are shared. A frame from another origin is served by its own.

const serves = window === top || !frameElement;

globalThis.oaf?.stop();
globalThis.oaf = {
  observe,
  observeFrame: () => (serves ? observe() : null),
  prepare,
  passThrough,
  paste,
  isDragging,
  held: () => (guard?.types ? valueOf(guard.targets[0]) : ""),
  finish,
  changeAmong: (watch) => watcher(watch)(),
  element: (uid) => latest.places.get(uid).element,
  find,
  shareOfView,
  toJson,
  about: () => ({ url: location.href, viewport: [innerWidth, innerHeight], languages: navigator.languages }),
  /** Opening the document anew drops the page's listeners, so it does nothing as it unloads. */
  discard: () => void document.open(),
  stop() {
    closeEdit();
    lifetime.abort();
    mutations.disconnect();
  },
};

if (serves) {
  on(`${CHANNEL}_frame`, (event) => adoptWindow(targetOf(event).contentWindow));
  if (RECORDING) startRecording();
  adoptWindow(window);
  // A page that was open before we came has frames and password fields already.
  if (RECORDING && document.readyState !== "loading") readScreen();
} else {
  frameElement.dispatchEvent(new Event(`${CHANNEL}_frame`, { composed: true }));
}
