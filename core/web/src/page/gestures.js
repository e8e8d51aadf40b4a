// Records what is neither a click nor typing: hovering, drags, right clicks and files.

const DRAG_PIXELS = 8;
const TRAIL_LENGTH = 200;

/** The elements that the pointer has been over, oldest first. */
const trail = [];
/** For a file field, the click that last opened its chooser. */
const openers = new WeakMap();
/** The file field whose `input` event has been reported, so that its `change` is not. */
let reportedFile = null;
/** The sight of what the browser is dragging. */
let dragged = null;

const boxOf = (element) => Element.prototype.getBoundingClientRect.call(element);
const isWithin = (element, outer) => [...outwards(element)].includes(outer);

/** Where the pointer was just before each menu around `element` that the `earlier` reading lacked. */
function hoveredToReach(element, earlier) {
  const isNew = (one) => placeOf(one) && !(earlier && placeOf(one, earlier));
  const around = [...outwards(element)].filter(isNew).reverse();
  const menus = around.filter((one, depth) => placeOf(one).node.overlays || (earlier && depth === 0));
  return menus.flatMap((menu) => {
    const outside = trail.filter((one) => !isWithin(one, menu) && placeOf(one)).slice(-3);
    const last = outside.findLast((one) => !isWithin(menu, one)) ?? outside.at(-1);
    if (!last || !isWithin(trail.at(-1), menu) || (clicked && isWithin(last, clicked.element))) return [];
    const near = [...outwards(menu)].slice(1, 4).some((one) => tagOf(one) !== "html" && isWithin(last, one));
    if (!near && !placeOf(menu).node.overlays) return [];
    const places = [...outwards(last)].slice(0, 3).map((one) => placeOf(one));
    return [(places.find((place) => place && isInteractive(place.node)) ?? places[0]).node.uid];
  });
}

/** Whether a press and its release were a click, a drag or nothing. */
function meaningOf({ sight: { element, node }, x, y, box }, release) {
  if (Math.hypot(release.screenX - x, release.screenY - y) <= DRAG_PIXELS) return "click";
  const { clientX, clientY } = release;
  const onIt = clientX >= box.left && clientX <= box.right && clientY >= box.top && clientY <= box.bottom;
  const interactive = node && isInteractive(node);
  if (onIt && interactive) return "click";
  const selecting = takesText(element) || String(documentOf(element).getSelection() ?? "") !== "";
  // Sliding off a button is how a press is called off.
  const calledOff = matches(element, "button, a[href], input, summary");
  return selecting || calledOff ? "nothing" : "drag";
}

function dropped(source, event) {
  const listed = new Set(source.screen.nodes.map((node) => node.uid));
  const under = documentOf(targetOf(event)).elementsFromPoint(event.clientX, event.clientY);
  const onto = under.find((one) => listed.has(uids.get(one)) && !isWithin(one, source.element));
  if (onto) did(source, { kind: "click", other: uids.get(onto) });
  else unsupported("a drag");
}

/** A field that the page made for the occasion is not there in a run, so its opener stands for it. */
function reportFile(names, field, opener) {
  if (names.length > 1) return unsupported("several files chosen at once");
  const lasts = field && (!opener || opener.screen.nodes.some((node) => node.uid === uids.get(field)));
  const seen = lasts ? sight(field) : opener;
  if (!seen) return unsupported("a file chooser that no click opened");
  if (names.length) did(seen, { kind: "type", text: names[0], widget: "file", other: opener?.uid ?? 0 });
}

function fileChosen(field, event) {
  const repeats = event.type === "change" && reportedFile === field;
  reportedFile = event.type === "input" ? field : null;
  if (!repeats) reportFile([...field.files].map((file) => file.name), field, openers.get(field));
}

function recordGestures() {
  on("pointerover", (event) => {
    if (event.isTrusted && targetOf(event) && trail.push(targetOf(event)) > TRAIL_LENGTH) trail.shift();
  });
  // So that the first input can tell a menu from what was always there.
  on("DOMContentLoaded", () => setTimeout(() => latest ?? readScreen()));

  on("contextmenu", (event) => {
    if (!byPerson(event)) return;
    const seen = sight(targetOf(event), true);
    // The browser's own menu is no part of the app.
    setTimeout(() => event.defaultPrevented && did(seen, { kind: "click", widget: "right_button" }));
  });

  on("dragstart", (event) => {
    const element = event.isTrusted && targetOf(event);
    dragged = element && element.draggable === true ? sight(element) : null;
  });
  on("drop", (event) => {
    if (!event.isTrusted) return;
    if (dragged) dropped(dragged, event);
    else unsupported("a drop of text or of a file");
    dragged = null;
  });

  // A field that is not in the page sends no event through the window, so its choice is passed on.
  on(`${CHANNEL}_file`, (event) => reportFile(JSON.parse(event.detail), null, clicked));
}
