// Turns what a person does into events. Each is sent at once, before the page's own handlers run,
// so that it precedes the requests it causes and survives the page load that it starts.

const MODIFIERS = ["Control", "Alt", "Meta", "Shift"];
const EDITING_KEY = /^([acvxyz]|Backspace|Delete|Insert|Home|End|Arrow\w+)$/i;

/** The run of edits under way: its field, the screen before it, and the value last seen. */
let edit = null;
/** The mouse button that is down. */
let press = null;
/** The browser is about to make a click out of an input that is already reported. */
let clickIsEcho = false;
let lastKey = null;
/** The sight of the latest click. */
let clicked = null;
/** The value that each select was last known to have. */
const chosen = new WeakMap();

/**
 * Whether a script of the page is on the stack. A driver's evaluated code has no address.
 * Only the page's own world can see those frames, so witness.js is asked.
 */
function madeByPage(event) {
  const view = documentOf(targetOf(event)).defaultView;
  return !view.dispatchEvent(new Event(`${CHANNEL}_who`, { cancelable: true }));
}

const byPerson = (event) => targetOf(event) && (event.isTrusted || !madeByPage(event));

/** The screen now, and the uid of the nearest element around `element` that it lists. */
function sight(element, preferInteractive = false) {
  const earlier = latest;
  let screen;
  try {
    screen = readScreen();
  } catch (error) {
    unsupported(`an input on a page that cannot be read (${error.message})`);
    throw error;
  }
  const places = [...outwards(element)].map((one) => placeOf(one)).filter(Boolean);
  const depth = preferInteractive ? places.findIndex(({ node }) => isInteractive(node)) : -1;
  // A popup that shows the pointing hand all over is a list, and the click is for one of its items.
  const { pressable, overlays } = places[depth]?.node ?? {};
  const isList = pressable && overlays && depth > 0 && !places[depth - 1].node.inline;
  const place = places[isList ? depth - 1 : depth] ?? places[0];
  const hover = hoveredToReach(element, earlier);
  return { screen, hover, uid: place?.node.uid ?? 0, node: place?.node, element: place?.element ?? element };
}

function did(seen, event) {
  const { screen, uid, hover } = seen;
  endEdit();
  if (event.kind === "click") clicked = seen;
  send({ is: "did", event: { ...event, uid, hover }, screen });
}

function unsupported(text) {
  const screen = { document: DOCUMENT_ID, url: location.href, nodes: [{ parent: 0, tag: "html" }] };
  did({ screen, uid: 0 }, { kind: "unsupported", text });
}

function flushEdit() {
  if (!edit?.open) return;
  const text = valueOf(edit.field);
  if (text === edit.value) return;
  const { screen, uid, hover } = edit.sight;
  const amends = edit.amends === true;
  if (edit.reported) send({ is: "retyped", text });
  else send({ is: "did", event: { kind: "type", uid, hover, text, amends, secret: isSecret(edit.field) }, screen });
  Object.assign(edit, { value: text, reported: true });
}

function closeEdit() {
  flushEdit();
  if (edit) edit.open = false;
}

function endEdit() {
  // An editor may draw a key's effect well after the key.
  if (edit && isEditor(edit.field) && isShown(edit.field)) edit.open = true;
  closeEdit();
  const { field, keys, value, reported } = edit ?? {};
  edit = null;
  // A mask shows other text than was typed, and a run must know which keys it wants.
  const digits = (text) => text.replace(/\D/g, "");
  if (reported && keys && keys !== value && digits(keys) && digits(value).includes(digits(keys)) && !isSecret(field)) {
    did(sight(field), { kind: "part", text: keys });
  }
}

/** Some pages draw a field anew at each key. */
const isRedrawn = (old, field) =>
  !isAlive(old) && tagOf(old) === tagOf(field) && ["id", "name"].some((key) => attr(old, key) && attr(old, key) === attr(field, key));

/** Whether the next key would leave none of the field's text. */
function isWhollySelected(field) {
  const length = (text) => text.replace(/\s/g, "").length;
  const selected =
    typeof field.selectionStart === "number"
      ? field.value.slice(field.selectionStart, field.selectionEnd)
      : String(field.getRootNode().getSelection?.() ?? "");
  return length(selected) >= length(valueOf(field));
}

/** Until the next task, a change to the field is the person's, even if the page's handler makes it. */
function openEdit(field, alreadyChanged) {
  if (edit && isRedrawn(edit.field, field)) edit.field = field;
  if (edit?.field !== field) {
    endEdit();
    edit = { field, sight: sight(field), keys: "", changes };
  }
  const current = edit;
  if (!current.open && !alreadyChanged) current.value = valueOf(field);
  if (!current.reported && !alreadyChanged) current.amends = current.amends !== false && !isWhollySelected(field);
  current.open = true;
  clearTimeout(current.timer);
  current.timer = setTimeout(() => edit === current && closeEdit());
}

const fieldAround = (element) => [...outwards(element)].findLast(takesText);

function toggleAround(element) {
  const around = [...outwards(element)].find((one) => matches(one, "label, a[href], button, input, select"));
  const control = around && tagOf(around) === "label" ? around.control : around;
  return control && isToggle(control) ? control : null;
}

function toggled(toggle, before) {
  const seen = before ?? sight(toggle);
  if (!before && seen.node?.control) seen.node.control.checked = !toggle.checked;
  if (press?.toggle === toggle) press.toggle = null;
  if (toggle.type === "radio") did(seen, { kind: "select", text: toggle.value });
  else did(seen, { kind: "check", text: String(toggle.checked) });
}

function selected(select, event) {
  if (event.type === "change" && chosen.get(select) === valueOf(select)) return;
  if (select.multiple) did(sight(select), { kind: "type", text: valueOf(select), widget: "several" });
  else {
    const seen = sight(select);
    const initial = [...select.options].find((option) => option.defaultSelected) ?? select.options[0];
    if (seen.node?.control) seen.node.control.value = chosen.get(select) ?? initial?.value ?? "";
    did(seen, { kind: "select", text: select.value });
  }
  chosen.set(select, valueOf(select));
}

/** These are recorded by their new value, not by the clicks that led to it. */
const isChooser = (element) =>
  [...outwards(element)].some((one) => tagOf(one) === "select" || isInput(one, "file", "range", "color"));

function onScrollbar(event, element) {
  const scrolls = element.scrollHeight > element.clientHeight || element.scrollWidth > element.clientWidth;
  // The event's own offsets are from the shadow host, when the element is inside one.
  const { left, top } = tagOf(element) === "html" ? { left: 0, top: 0 } : boxOf(element);
  const [x, y] = [event.clientX - left - element.clientLeft, event.clientY - top - element.clientTop];
  return scrolls && element.clientWidth > 0 && (x > element.clientWidth || y > element.clientHeight);
}

function expectEcho() {
  const mark = (clickIsEcho = {});
  setTimeout(() => clickIsEcho === mark && (clickIsEcho = false));
}

/** A label that the page works by script changes its checkbox with no click of the person's on it. */
function settleToggle() {
  if (press?.toggle && press.toggle.checked !== press.checked) toggled(press.toggle, press.sight);
}

function releasePress(event) {
  const current = press;
  if (!current || current.released) return;
  current.released = true;
  if ("toggle" in current) return void setTimeout(() => press === current && settleToggle());
  const meant = event.type === "pointerup" ? meaningOf(current, event) : "nothing";
  send({ is: "released", clicked: meant === "click" });
  if (meant === "click") expectEcho();
  if (meant === "drag") dropped(current.sight, event);
}

function keyPressed(event) {
  const { key } = event;
  const element = targetOf(event);
  if (!key || MODIFIERS.includes(key) || key === "AltGraph") return;
  const field = fieldAround(element);
  const modifiers = MODIFIERS.filter((name) => event.getModifierState(name));
  // AltGr, and Option on a Mac, type characters.
  const composes = event.getModifierState("AltGraph") || (event.altKey && /Mac/.test(navigator.platform));
  const command = (event.ctrlKey || event.metaKey || event.altKey) && !(composes && field);
  const inLine = field && tagOf(field) === "input";
  const activates = key === "Enter" ? "a[href], [role=link], " : key === " " ? "" : null;
  const buttons = "button, summary, [role=button], input:is([type=button], [type=submit], [type=reset], [type=image])";
  if (!command && !field && activates !== null && matches(element, activates + buttons)) {
    if (!event.repeat) did(sight(element, true), { kind: "click" });
    clickIsEcho = true;
    return;
  }
  const isStep = command
    ? key !== "Tab" && !(EDITING_KEY.test(key) && (field || /^[ac]$/i.test(key)))
    : /^(Escape|F\d+)$/.test(key) ||
      (key === "Enter" && (inLine || !field) && tagOf(element) !== "select") ||
      // Tab may choose a suggestion, if the page has drawn any.
      (key === "Tab" && inLine && (edit?.field === field ? edit.changes !== changes : lastKey?.startsWith("Arrow"))) ||
      (/^Arrow(Up|Down)$/.test(key) && inLine && !isInput(field, "number", ...PICKER_TYPES));
  lastKey = key;
  if (isStep && !event.isComposing) {
    did(sight(element), { kind: "key", key, modifiers });
    clickIsEcho = key === "Enter";
  } else if (field && key !== "Tab") {
    // A mask may swallow the key and write the value itself, with no input event.
    openEdit(field, false);
    if (key === "Backspace") edit.keys = edit.keys.slice(0, -1);
    else if (inLine && !command && key.length === 1) edit.keys += key;
  }
}

function startRecording() {
  on("pointerdown", (event) => {
    if (event.button !== 0 || !byPerson(event)) return;
    const element = targetOf(event);
    closeEdit();
    settleToggle();
    press = null;
    clickIsEcho = false;
    if (isChooser(element)) clicked = null;
    if (isChooser(element) || onScrollbar(event, element) || matches(element, ":disabled, button:disabled *")) return;
    const toggle = toggleAround(element);
    if (toggle) {
      press = { toggle, checked: toggle.checked, sight: sight(toggle) };
      return;
    }
    endEdit();
    clicked = sight(element, true);
    const { screen, uid, hover } = clicked;
    press = { sight: clicked, x: event.screenX, y: event.screenY, box: boxOf(clicked.element) };
    send({ is: "pressed", event: { kind: "click", uid, hover }, screen });
  });

  on("pointerup pointercancel", (event) => byPerson(event) && releasePress(event));

  on("click", (event) => {
    const element = targetOf(event);
    if (!element) return;
    if (isInput(element, "file")) return void openers.set(element, clicked);
    // A click that the page's script passes through a label is trusted, so the stack is asked anyway.
    if (madeByPage(event)) return;
    if (isToggle(element)) return toggled(element, press?.toggle === element ? press.sight : null);
    const echo = event.isTrusted ? clickIsEcho || event.detail > 0 : clickIsEcho && press;
    if (echo || toggleAround(element) || isChooser(element)) return;
    did(sight(element, true), { kind: "click" });
    if (!event.isTrusted) press = null;
    expectEcho();
  });

  on("dblclick", (event) => {
    const element = targetOf(event);
    if (!byPerson(event) || fieldAround(element) || toggleAround(element) || isChooser(element)) return;
    did(sight(element, true), { kind: "double_click" });
  });

  on("keydown", (event) => {
    if (!byPerson(event)) return;
    closeEdit();
    settleToggle();
    clickIsEcho = false;
    keyPressed(event);
  });

  on("keyup", () => clickIsEcho && expectEcho());

  on("beforeinput paste cut", (event) => {
    const field = byPerson(event) && fieldAround(targetOf(event));
    if (field) openEdit(field, false);
  });

  on("input change", (event) => {
    const element = targetOf(event);
    if (!element) return;
    if (madeByPage(event)) return flushEdit();
    if (tagOf(element) === "select") return selected(element, event);
    if (isInput(element, "file")) return fileChosen(element, event);
    const field = fieldAround(element);
    // The browser's own change event only repeats the edits, when the field is left.
    if (!field || (event.type === "change" && event.isTrusted)) return;
    openEdit(field, true);
    flushEdit();
  });

  on("focusin", (event) => {
    const element = targetOf(event);
    if (element && tagOf(element) === "select") chosen.set(element, valueOf(element));
  });

  on("focusout submit pagehide", closeEdit);
  recordGestures();
}
