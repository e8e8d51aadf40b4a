// Reads the page into the `Screen` of the Rust model, and says when it has changed since.

const MOST_NODES = 500_000;
const LEAF_TAGS = new Set(["select", "textarea", "svg", "canvas", "video", "audio", "object"]);
const DOCUMENT_ID = crypto.getRandomValues(new Uint32Array(3)).join("-");

const uids = new WeakMap();
const oncePasswords = new WeakSet();
let lastUid = 0;
/** The latest reading of the whole page, which inputs refer to. */
let latest = null;
let changeIsNews = false;
/** Counts the elements and texts that have come and gone. */
let redraws = 0;
/** Counts those and every other change. */
let changes = 0;

function uidOf(element) {
  if (!uids.has(element)) uids.set(element, ++lastUid);
  return uids.get(element);
}

function noteChange() {
  if (changeIsNews) send({ is: "changed" });
  changeIsNews = false;
}

function noteMutations(records) {
  changes += records.length;
  for (const { type, attributeName, oldValue, target } of records) {
    if (type === "childList") redraws++;
    if (attributeName === "type" && oldValue?.toLowerCase() === "password") oncePasswords.add(target);
    // document.open() drops every listener.
    if (nodeType(target) === Node.DOCUMENT_NODE && target.defaultView) listenTo(target.defaultView);
  }
  if (records.length) noteChange();
}

const mutations = new MutationObserver(noteMutations);
const observedRoots = new WeakSet();
on("input change load transitionend animationend toggle", noteChange);

function observeRoot(root) {
  if (observedRoots.has(root)) return;
  observedRoots.add(root);
  mutations.observe(root, { subtree: true, childList: true, characterData: true, attributeOldValue: true });
}

function adoptWindow(view) {
  listenTo(view);
  observeRoot(view.document);
}

function isSecret(element) {
  if (isInput(element, "password")) oncePasswords.add(element);
  return oncePasswords.has(element);
}

/** A switch or checkbox that the page draws itself, with no real one inside. */
const isDrawnToggle = (element, tag) =>
  tag !== "input" &&
  getAttribute(element, "aria-checked") !== null &&
  matches(element, "[role=switch], [role=checkbox]") &&
  !matches(element, ":has(input)");

function controlOf(element, tag, labelsOf) {
  if (isDrawnToggle(element, tag)) {
    const label = nameOf(element, tag) || labelOf(element, labelsOf(element));
    return { kind: "checkbox", field: attr(element, "name"), label, checked: attr(element, "aria-checked") === "true" };
  }
  const editable = isEditor(element);
  if (!editable && !FIELD_TAGS.has(tag) && tag !== "button") return undefined;
  const kind = editable ? "editable" : tag === "select" && !element.multiple ? tag : String(element.type);
  const control = { kind, field: attr(element, "name"), value: valueOf(element) };
  if (BUTTON_TYPES.has(kind) || kind === "hidden") return control;
  control.label = labelOf(element, labelsOf(element));
  if (isToggle(element)) control.checked = element.checked;
  if (element.readOnly === true || attr(element, "aria-readonly") === "true") control.read_only = true;
  if (isSecret(element)) control.secret = true;
  if (element.willValidate === true && !element.validity.valid) {
    control.invalid = element.validationMessage || "The value is not valid.";
  }
  if (tag === "select") {
    const enabled = [...element.options].filter((option) => !matches(option, "[disabled], [disabled] > *"));
    control.options = enabled.map((option) => ({ value: option.value, label: tidy(option.label) }));
  }
  return control;
}

function scrollOf(element, style) {
  const isRoot = tagOf(element) === "html";
  if (!isRoot && style.overflowY !== "auto" && style.overflowY !== "scroll") return undefined;
  const { scrollTop, scrollHeight, clientHeight } = (isRoot && documentOf(element).scrollingElement) || element;
  if (!(scrollHeight > clientHeight + 1)) return undefined;
  const whole = (pixels) => Math.max(0, Math.round(pixels));
  return { above: whole(scrollTop), height: clientHeight, below: whole(scrollHeight - clientHeight - scrollTop) };
}

function isModal(element, position) {
  const stated = getAttribute(element, "aria-modal") === "true";
  if (tagOf(element) === "dialog" && matches(element, ":modal")) return true;
  if (!stated && position !== "fixed") return false;
  const view = documentOf(element).defaultView;
  const box = Element.prototype.getBoundingClientRect.call(element);
  const width = Math.min(box.right, view.innerWidth) - Math.max(box.left, 0);
  const height = Math.min(box.bottom, view.innerHeight) - Math.max(box.top, 0);
  if (stated) return width > 0 && height > 0;
  const holds = (x, y) => [...outwards(elementAt(view, x, y))].includes(element);
  const covers = width > 0 && width * height >= 0.9 * view.innerWidth * view.innerHeight;
  return covers && (holds(view.innerWidth / 2, view.innerHeight / 2) || holds(2, 2));
}

/** Notes how an element lies on the page. */
function addLayout(node, element, style) {
  const { position } = style;
  if (position === "absolute" || position === "fixed") node.overlays = true;
  if (position === "sticky" || position === "fixed") node.floats = true;
  if (isModal(element, position)) node.modal = true;
  const scroll = scrollOf(element, style);
  if (scroll) node.scroll = scroll;
}

function isCurrentOption(element) {
  const current = focused();
  const named = current && attr(current, "aria-activedescendant");
  return named ? named === attr(element, "id") : attr(element, "aria-selected") === "true";
}

/** Lists `root` and what it draws. `places` gives each element's span in `nodes`. */
function read(root) {
  const nodes = [];
  const places = new Map();
  const labelsOf = labelFinder();

  function push(node) {
    if (nodes.length >= MOST_NODES) throw new RangeError(`the page has over ${MOST_NODES} elements and texts`);
    return nodes.push(node) - 1;
  }

  function add(element, tag, parent) {
    const node = { uid: uidOf(element), parent, tag };
    const put = (key, value) => value && (node[key] = value);
    put("role", roleOf(element, tag));
    put("id", attr(element, "id"));
    put("class", tidy(attr(element, "class")));
    put("test_id", ["testid", "test-id", "test", "cy", "qa"].reduce((id, key) => id || attr(element, `data-${key}`), ""));
    put("href", tag === "form" ? getAttribute(element, "action") : tag === "a" && typeof element.href === "string" && element.href);
    put("rel", tag === "a" && attr(element, "rel"));
    put("selected", node.role === "option" && isCurrentOption(element));
    if (tag === "input" && element.type === "file") node.role = "file";
    put("control", controlOf(element, tag, labelsOf));
    put("disabled", (node.control && matches(element, ":disabled")) || attr(element, "aria-disabled") === "true");
    const start = push(node);
    const place = { element, node, start, end: start + 1 };
    places.set(node.uid, place);
    return place;
  }

  function addUnrendered(element, parent) {
    const tag = tagOf(element);
    if (!FIELD_TAGS.has(tag) || BUTTON_TYPES.has(element.type)) return;
    const { node } = add(element, tag, parent);
    // A styled checkbox is often a hidden one, worked through its label, and so is a file field.
    if (isInput(element, "file") || (isToggle(element) && labelsOf(element).some(isShown))) node.inline = true;
    else node.hidden = true;
  }

  function addText(data, parent) {
    const text = data.replace(/\s+/g, " ");
    const before = nodes.at(-1);
    const followsBlock = before.parent === parent && !before.inline;
    const opensBlock = nodes.length - 1 === parent && !before.inline;
    const followsSpace = before.text?.endsWith(" ");
    if (text === " " ? followsBlock || opensBlock || followsSpace : !text) return;
    push({ parent, tag: "#text", text, inline: true });
  }

  function visit(element, parent, underPointer) {
    const tag = tagOf(element);
    if (UNREAD_TAGS.has(tag)) return;
    const style = getComputedStyle(element);
    const { display } = style;
    if (display !== "contents" && !checkVisibility(element)) {
      addUnrendered(element, parent);
      for (const field of queryAll(element, "input, select, textarea")) addUnrendered(field, parent);
      return;
    }
    const visible = style.visibility === "visible" || element === document.documentElement;
    const pointer = style.cursor === "pointer";
    const place = visible ? add(element, tag, parent) : addUnrendered(element, parent);
    if (place) {
      const { node } = place;
      if (tag !== "br" && (display.startsWith("inline") || display === "contents")) node.inline = true;
      addLayout(node, element, style);
      const isField = node.control && !BUTTON_TYPES.has(node.control.kind);
      const plain = !node.control && !NAMED_ROLES.has(node.role) && tag !== "html" && tag !== "body";
      const invites = (pointer && !underPointer) || getAttribute(element, "onclick") !== null;
      if (plain && invites && !(tag === "label" && element.control)) node.pressable = true;
      if (!isField && (node.pressable || NAMED_ROLES.has(node.role))) node.name = nameOf(element, tag);
    }
    if (LEAF_TAGS.has(tag) || place?.node.control?.kind === "editable") return;
    if (shadowOf(element)) observeRoot(shadowOf(element));
    if (tag === "iframe" || tag === "frame") {
      const isForeign = visible && !element.contentDocument && element.contentWindow;
      if (isForeign && element.offsetWidth > 9) place.node.frame = addressOf(element.contentWindow);
      if (!visible || !element.contentDocument) return;
      adoptWindow(element.contentWindow);
    }
    const showsText = visible && style.contentVisibility !== "hidden";
    for (const child of drawnChildren(element, tag)) {
      const type = nodeType(child);
      if (type === Node.ELEMENT_NODE) visit(child, place?.start ?? parent, pointer);
      else if (type === Node.TEXT_NODE && showsText) addText(child.data, place.start);
    }
    if (place) place.end = nodes.length;
  }

  if (root) visit(root, 0, false);
  return { nodes, places };
}

function readScreen() {
  noteMutations(mutations.takeRecords());
  latest = read(document.documentElement);
  const { nodes } = latest;
  if (nodes[0]?.uid !== uids.get(document.documentElement) || !nodes.length) {
    nodes.splice(0, nodes.length, { parent: 0, tag: "html" });
    latest.places.clear();
  }
  if (window !== top) nodes[0].frame = addressOf(window);
  const busy = document.readyState === "loading";
  return { document: DOCUMENT_ID, url: location.href, title: document.title, busy, nodes };
}

function observe() {
  const screen = readScreen();
  changeIsNews = true;
  return screen;
}

/** All that some nodes say, as one string to compare. */
function saying(nodes) {
  const said = ({ text, control }) => text ?? (control ? `\0${control.value}\0${control.checked}\0` : "");
  return nodes.map(said).join("").replace(/ +/g, " ").trim();
}

const isInteractive = (node) => Boolean(node.control || node.pressable || NAMED_ROLES.has(node.role));
const placeOf = (element, reading = latest) => reading.places.get(uids.get(element));
