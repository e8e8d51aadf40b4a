// Readies one input and guards it while it lands.
//
// 1. `prepare` checks the element and what is watched, and finds a point or takes the focus.
// 2. Rust sends real mouse or key events.
// 3. The guard sees each one first. If it is off target, or something watched has changed, the
//    page never gets it. Progress is sent as it happens, since a page that navigates answers no more.
// 4. `finish` takes the guard down.

/** A guard outlives a driver that died by no more than this. */
const GUARD_MS = 60_000;

class Miss extends Error {}

let guard = null;

const report = (token, stage, why) => send({ is: "landing", token, stage, why });

/** Returns a function that says what has changed among the watched elements, if anything. */
function watcher(watch) {
  const watched = watch.map((uid) => {
    const place = latest.places.get(uid);
    return place && { ...place, said: saying(latest.nodes.slice(place.start, place.end)) };
  });
  return () => {
    for (const place of watched) {
      const now = place && isAlive(place.element) ? read(place.element).nodes : [];
      if (!now.length) return "something that was checked has gone from the screen";
      if (saying(now) !== place.said) return "something that was checked has changed on the screen";
    }
    return null;
  };
}

/** Whether a click on `hit` is one on the target, and not on another control inside it. */
function reaches(hit, targets) {
  for (const element of hit ? outwards(hit) : []) {
    if (targets.includes(element)) return true;
    const node = placeOf(element)?.node;
    const nested = node && (node.control || NAMED_ROLES.has(node.role));
    // Slotted text is hit as its host, though it is drawn inside the host's own button.
    if (element === hit && shadowOf(hit) && targets.some((one) => rootOf(one) === shadowOf(hit) && one.querySelector?.("slot"))) return true;
    if (nested && !targets.some((one) => shadowOf(one) === rootOf(element))) return false;
  }
  return false;
}

/** A point of a frame as a point of the window around it. */
function outside(frame, x, y) {
  const box = frame.getBoundingClientRect();
  const style = getComputedStyle(frame);
  const scale = box.width / frame.offsetWidth || 1;
  return [
    box.left + (frame.clientLeft + parseFloat(style.paddingLeft) + x) * scale,
    box.top + (frame.clientTop + parseFloat(style.paddingTop) + y) * scale,
  ];
}

/** A point of a frame as a point of this script's window, or null if something covers the frame there. */
function inTopWindow(view, x, y) {
  for (; view !== window; view = view.parent) {
    const frame = view.frameElement;
    [x, y] = outside(frame, x, y);
    if (elementAt(view.parent, x, y) !== frame) return null;
  }
  return [x, y];
}

function* pointsOn(element) {
  const view = documentOf(element).defaultView;
  const contents = documentOf(element).createRange();
  contents.selectNodeContents(element);
  for (const box of [...rectsOf(element), ...contents.getClientRects()].slice(0, 12)) {
    const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
    const width = Math.min(box.right, view.innerWidth) - left;
    const height = Math.min(box.bottom, view.innerHeight) - top;
    if (width < 1 || height < 1) continue;
    for (const down of [0.5, 0.15, 0.85]) {
      for (const across of [0.5, 0.25, 0.75, 0.03, 0.97]) yield [left + width * across, top + height * down];
    }
  }
}

function clickPoint(targets, scrolls = [null, "center", "end", "start"], counts = reaches) {
  for (const block of scrolls) {
    for (const element of targets) {
      if (block) scrollIntoView(element, { block, inline: "center", behavior: "instant" });
      const view = documentOf(element).defaultView;
      for (const [x, y] of pointsOn(element)) {
        const point = counts(elementAt(view, x, y), targets) && inTopWindow(view, x, y);
        if (point) return point;
      }
    }
  }
  // What covers it may be a field's own popup, which closes when the field is left.
  if (focused() && takesText(focused()) && !targets.includes(focused())) focused().blur();
  throw new Miss("the element is covered, or out of reach");
}

/** Whether `hit` is any part of the target. */
const liesIn = (hit, [target]) => [...outwards(hit)].includes(target);

function takeFocus(element) {
  scrollIntoView(element, { block: "nearest", inline: "nearest", behavior: "instant" });
  if (documentOf(element) !== document) documentOf(element).defaultView.focus();
  (tagOf(element) === "form" ? HTMLElement.prototype : element).focus.call(element, { preventScroll: true });
  return focused() !== null && [...outwards(focused())].includes(element);
}

function middleOf(element) {
  const [point] = pointsOn(element);
  return (point && inTopWindow(documentOf(element).defaultView, ...point)) ?? [0, 0];
}

/** A point of a frame from another origin as a point of this window. No input is meant for this one. */
async function passThrough({ token, uid, point: [x, y] }) {
  const frame = latest?.places.get(uid)?.element;
  if (!frame || !isAlive(frame)) return { missed: "the frame has gone" };
  const view = documentOf(frame).defaultView;
  for (const scrolls of [false, true]) {
    if (scrolls) {
      scrollIntoView(frame, { block: "nearest", inline: "nearest", behavior: "instant" });
      view.scrollBy({ top: outside(frame, x, y)[1] - view.innerHeight / 2, behavior: "instant" });
    }
    // The browser routes a click by what it last drew.
    await nextDrawing();
    const here = outside(frame, x, y);
    const point = elementAt(view, ...here) === frame && inTopWindow(view, ...here);
    raiseGuard({ token, changed: () => null, targets: [], ends: "click" });
    if (point) return { point };
  }
  return { missed: "the element is covered, or out of reach" };
}

function setWhole(element, token, changed, assign) {
  if (!takeFocus(element) && isShown(element)) throw new Miss("the field does not take the focus");
  const why = changed();
  if (why) throw new Miss(why);
  const point = middleOf(element);
  report(token, "landed");
  assign();
  element.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  element.dispatchEvent(new Event("change", { bubbles: true }));
  return { point, done: true };
}

function prepareText(element, { token, text, secret }, changed) {
  if (!takesText(element) || element.readOnly) throw new Miss("the field does not take text");
  if (secret) element.style.setProperty("-webkit-text-security", "disc", "important");
  if (isInput(element, ...PICKER_TYPES)) return setWhole(element, token, changed, () => (element.value = text));
  if (!takeFocus(element)) throw new Miss("the field does not take the focus");
  if (isEditingHost(element)) documentOf(element).getSelection().selectAllChildren(element);
  else element.select();
  raiseGuard({ token, changed, targets: [element], types: true, ends: text ? "beforeinput" : "keydown" });
  const [single_line, editor] = [tagOf(element) === "input", isEditor(element)];
  return { point: middleOf(element), single_line, editor, value: valueOf(element) };
}

/** An editor with a model of its own makes paragraphs of pasted lines, and not of typed ones. */
function paste({ token, text }) {
  if (guard?.token !== token || guard.changed()) return false;
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  const event = new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true, composed: true });
  const taken = !guard.targets[0].dispatchEvent(event);
  if (taken) advance("landed");
  return taken;
}

function prepareChoice(element, { token, values }, changed) {
  const options = tagOf(element) === "select" ? [...element.options] : [];
  const chosen = values.map((value) => options.find((one) => one.value === value && !matches(one, ":disabled")));
  if (chosen.includes(undefined)) throw new Miss("the list has no such option");
  return setWhole(element, token, changed, () => {
    element.selectedIndex = -1;
    for (const option of chosen) option.selected = true;
  });
}

function prepareDrag(element, { token, onto }, changed) {
  const place = latest.places.get(onto)?.element;
  if (!place || !isAlive(place)) throw new Miss("the place to drop has gone");
  clickPoint([element]);
  clickPoint([place], [null, "nearest"], liesIn);
  const [point, end] = [clickPoint([element], [null]), clickPoint([place], [null], liesIn)];
  raiseGuard({ token, changed, targets: [element], ends: "pointerdown" });
  return { point, end };
}

on("dragstart", (event) => guard && (guard.dragStart = event));

/** Whether the browser has taken the drag over, as it does for an element that is `draggable`. */
const isDragging = () => guard?.dragStart?.defaultPrevented === false;

function scrollTo(element, top) {
  const scroller = (tagOf(element) === "html" && documentOf(element).scrollingElement) || element;
  Element.prototype.scrollTo.call(scroller, { top, behavior: "instant" });
  return { done: true, scrolled: true };
}

function prepareGesture(input) {
  const { token, gesture } = input;
  if (input.document !== DOCUMENT_ID || !latest) throw new Miss("another page has loaded");
  const element = latest.places.get(input.uid)?.element;
  if (gesture === "approach") {
    const field = focused();
    if (field && field !== element && takesText(field)) field.blur();
    if (element && isAlive(element)) clickPoint([element]);
    report(token, "landed");
    return { done: true };
  }
  if (!element || !isAlive(element)) throw new Miss("the element has gone");
  if (gesture === "scroll" || gesture === "hover") {
    const plan = gesture === "scroll" ? scrollTo(element, input.top) : { point: clickPoint([element], undefined, liesIn) };
    report(token, "landed");
    return plan;
  }
  if (matches(element, ":disabled")) throw new Miss("the element is disabled");
  const changed = watcher(input.watch);
  const why = changed();
  if (why) throw new Miss(why);
  if (gesture === "text") return prepareText(element, input, changed);
  if (gesture === "choose") return prepareChoice(element, input, changed);
  if (gesture === "drag") return prepareDrag(element, input, changed);
  if (gesture === "upload" && isInput(element, "file")) {
    report(token, "landed");
    return { takes_files: true };
  }
  if (gesture === "press") {
    const hasFocus = takeFocus(element);
    if (!hasFocus && latest.places.get(input.uid).node.control) throw new Miss("the field does not take the focus");
    if (!hasFocus) focused()?.blur();
    raiseGuard({ token, changed, targets: [hasFocus ? element : documentOf(element).body], ends: "keydown" });
    return { point: middleOf(element) };
  }
  const labels = FIELD_TAGS.has(tagOf(element)) ? [...(element.labels ?? [])] : [];
  const targets = [element, ...labels];
  const point = clickPoint(targets);
  raiseGuard({ token, changed, targets, ends: gesture === "right_click" ? "contextmenu" : "click" });
  return { point };
}

async function prepare(input) {
  guard = null;
  try {
    const plan = prepareGesture(input);
    // An editor with a model of its own learns of the selection from an event.
    if (plan.editor) await nextTask();
    if (plan.scrolled) await nextDrawing();
    return plan;
  } catch (error) {
    if (!(error instanceof Miss)) throw error;
    return { missed: error.message };
  }
}

function raiseGuard(fields) {
  for (const target of fields.targets) listenTo(documentOf(target).defaultView);
  guard = { ...fields, stage: "ready", redraws, until: performance.now() + GUARD_MS };
}

function advance(stage, why) {
  if (guard.stage !== stage) report(guard.token, stage, why);
  guard.stage = stage;
}

function judge(event) {
  const ofKeys = /^key|input$/i;
  const byPointer = !ofKeys.test(guard.ends);
  if (byPointer === ofKeys.test(event.type)) return;
  // A shortcut that selects the old text is not yet the typing.
  if (guard.types && event.type.startsWith("key") && (event.ctrlKey || event.metaKey)) return;
  const path = event.composedPath();
  const onTarget = byPointer ? reaches(targetOf(event), guard.targets) : path.includes(guard.targets[0]);
  // A list that acts on the press, and closes, has had its input.
  if (byPointer && guard.stage === "touched" && !guard.targets.some(isShown)) return advance("landed");
  const decides = ["pointerdown", "pointerup", "click", "keydown"].includes(event.type);
  const why = onTarget ? decides && guard.changed() : "the input would have landed on another element";
  if (why) advance("missed", why);
  else advance(event.type === guard.ends ? "landed" : "touched");
}

on("pointerdown mousedown pointerup mouseup click dblclick contextmenu keydown keypress beforeinput textInput keyup", (event) => {
  if (!guard || !event.isTrusted || guard.stage === "landed" || performance.now() > guard.until) return;
  if (guard.stage !== "missed") judge(event);
  if (guard.stage === "missed") {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
});

/**
 * Waits one task, so that what the input set off (a submit, a request) has begun.
 * Returns a text field's value, unless the page took the text elsewhere, as into a tag, and whether
 * the page has added an ending of its own, selected.
 */
async function finish(token) {
  const ended = guard?.token === token ? guard : null;
  if (ended) guard = null;
  await nextTask();
  const field = ended?.types && ended.targets[0];
  if (!field) return {};
  const completed = tagOf(field) === "input" && field.selectionStart > 0 && field.selectionStart < field.selectionEnd;
  return { value: ended.redraws === redraws ? valueOf(field) : null, completed };
}

/** What a click at a point of the window would work, inside frames of this origin too. */
function placeAt(x, y) {
  let hit = elementAt(window, x, y);
  while (hit && tagOf(hit) === "iframe" && hit.contentDocument) {
    const [[left, top], [right]] = [outside(hit, 0, 0), outside(hit, 1, 0)];
    [x, y] = [(x - left) / (right - left), (y - top) / (right - left)];
    hit = elementAt(hit.contentWindow, x, y);
  }
  const worked = [...outwards(hit)].map((one) => (tagOf(one) === "label" && one.control) || one);
  return worked.map((one) => placeOf(one)).find(Boolean);
}

/** For each uid, its left, top, right and bottom as fractions of the window. What is out of view has no size. */
function shareOfView(uids) {
  const part = (length, whole) => Math.min(1, Math.max(0, length / whole)) || 0;
  return uids.map((uid) => {
    const element = latest.places.get(uid)?.element;
    if (!element) return [0, 0, 0, 0];
    const { left, top, right, bottom } = boxOf(element);
    let corners = [[left, top], [right, bottom]];
    for (let view = documentOf(element).defaultView; view?.frameElement; view = view.parent) {
      corners = corners.map(([x, y]) => outside(view.frameElement, x, y));
    }
    return corners.flatMap(([x, y]) => [part(x, innerWidth), part(y, innerHeight)]);
  });
}

/** The visible elements that a selector matches, the one at a point, or with neither the one that has the focus. */
function find(css) {
  readScreen();
  if (Array.isArray(css)) return { document: DOCUMENT_ID, nodes: [placeAt(...css)?.node].filter(Boolean) };
  const shown = [...latest.places.values()].filter(({ node }) => !node.hidden);
  const active = [...outwards(focused() ?? document.documentElement)].find((element) => placeOf(element));
  const found = shown.filter(({ element }) => (css === null ? element === active : matches(element, css)));
  return { document: DOCUMENT_ID, nodes: found.slice(0, 50).map(({ node }) => node) };
}
