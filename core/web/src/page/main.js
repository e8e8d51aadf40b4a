// Starts the script. The top frame's copy serves every same-origin frame, so that uids are shared.

function readableFromTop() {
  let view = window;
  while (view !== top && view.frameElement) view = view.parent;
  return view === top;
}

globalThis.oaf?.stop();
globalThis.oaf = {
  observe,
  prepare,
  finish,
  find,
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

if (window === top) {
  on(`${CHANNEL}_frame`, (event) => adoptWindow(targetOf(event).contentWindow));
  if (RECORDING) startRecording();
  adoptWindow(window);
  // A page that was open before we came has frames and password fields already.
  if (RECORDING && document.readyState !== "loading") readScreen();
} else if (readableFromTop()) {
  frameElement.dispatchEvent(new Event(`${CHANNEL}_frame`, { composed: true }));
} else if (RECORDING) {
  listeners.length = 0;
  startNoting();
  listenTo(window);
}
