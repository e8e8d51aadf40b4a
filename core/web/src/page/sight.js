// For a guard: shows what was on screen at each input that may save. It is sent before the page's own
// handlers run, because a page cannot be asked anything while a form's request is held.

const NOTICE = "openadapt-guard-notice";
/** The latest element that was pressed. */
let pressedOn = null;

/** The first shown match of the config's selector, in any document or shadow root that was read. */
function scopeUid() {
  if (SELECTOR === null) return null;
  for (const [uid, { element, node }] of latest.places) {
    if (!node.hidden && matches(element, SELECTOR)) return uid;
  }
  return 0;
}

/** When the app sent a window's document. Zero if it came from a cache, so that the app did not hear of it. */
function servedAt({ performance }) {
  const [load] = performance.getEntriesByType("navigation");
  return load?.transferSize ? performance.timeOrigin + load.responseStart : 0;
}

function guardSight(element, facts) {
  const screen = readScreen();
  const place = element && [...outwards(element)].map((one) => placeOf(one)).find(Boolean);
  const served_at = servedAt((element && documentOf(element).defaultView) ?? window);
  return { screen, at: place?.node.uid ?? 0, scope: scopeUid(), served_at, ...facts };
}

/** What other sites show is none of our business. */
const tell = (element, facts) => ORIGINS.includes(origin) && send(guardSight(element, facts));

// An app may keep the record that it sent last in its session, and save there.
const tellLoaded = (view) => tell(null, { loaded: true, served_at: servedAt(view) });
on("DOMContentLoaded pageshow", (event) => tellLoaded(event.currentTarget));
on("click", (event) => tell((pressedOn = targetOf(event)), { pressed: true }));
on("change", (event) => tell(targetOf(event), {}));
on("keydown", (event) => {
  if (event.key === "Enter" || (event.key === "s" && (event.ctrlKey || event.metaKey))) {
    tell((pressedOn = targetOf(event)), { pressed: true });
  }
});
// `form.submit()` raises no submit event, but this one.
on("formdata", (event) => {
  const form = targetOf(event);
  const isItsOwn = pressedOn && [...outwards(pressedOn)].includes(form);
  tell(isItsOwn ? pressedOn : form, { pressed: Boolean(isItsOwn), submitted: true });
});

/** Tells whoever drives the page. It lets clicks through, so it is in nobody's way. */
function notice(text) {
  document.getElementById(NOTICE)?.remove();
  if (!text) return;
  const element = Object.assign(document.createElement("div"), { id: NOTICE, role: "alert", textContent: text });
  element.style.cssText = `position: fixed; inset: 0 0 auto; z-index: 2147483647; padding: 12px; pointer-events: none;
    background: #7a1010; color: white; font: 15px system-ui`;
  (document.body ?? document.documentElement).append(element);
}
