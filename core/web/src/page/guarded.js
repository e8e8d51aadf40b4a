// Starts the guard's script. One copy serves its window and every same-origin frame inside.

const serves = window === top || !frameElement;

globalThis.oaf?.stop();
globalThis.oaf = {
  look: () => toJson(serves ? guardSight(focused(), {}) : null),
  languages: () => toJson(navigator.languages),
  notice,
  stop() {
    lifetime.abort();
    mutations.disconnect();
  },
};

if (serves) {
  on(`${CHANNEL}_frame`, (event) => adoptWindow(targetOf(event).contentWindow));
  adoptWindow(window);
  // A page that was open before we came has frames already.
  if (document.readyState !== "loading") tellLoaded(window);
} else {
  frameElement.dispatchEvent(new Event(`${CHANNEL}_frame`, { composed: true }));
}
