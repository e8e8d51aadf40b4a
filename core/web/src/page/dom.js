// DOM access that a page cannot confuse. A form's fields shadow its properties (<input name="id">),
// so whatever may be a form is read through the prototypes.

const getter = (type, name) => {
  const { get } = Object.getOwnPropertyDescriptor(type.prototype, name);
  return (node) => get.call(node);
};
const method = (type, name) => {
  const original = type.prototype[name];
  return (node, ...args) => original.apply(node, args);
};

const nodeType = getter(Node, "nodeType");
const firstChild = getter(Node, "firstChild");
const nextSibling = getter(Node, "nextSibling");
const previousSibling = getter(Node, "previousSibling");
const parentNode = getter(Node, "parentNode");
const documentOf = getter(Node, "ownerDocument");
const isConnected = getter(Node, "isConnected");
const rootOf = method(Node, "getRootNode");
const tagOf = getter(Element, "localName");
const shadowOf = getter(Element, "shadowRoot");
const slotOf = getter(Element, "assignedSlot");
const getAttribute = method(Element, "getAttribute");
const matches = method(Element, "matches");
const queryAll = method(Element, "querySelectorAll");
const checkVisibility = method(Element, "checkVisibility");
const rectsOf = method(Element, "getClientRects");
const scrollIntoView = method(Element, "scrollIntoView");

const isElement = (node) => node?.nodeType !== undefined && nodeType(node) === Node.ELEMENT_NODE;
const attr = (element, name) => getAttribute(element, name) ?? "";
const tidy = (text) => text.replace(/\s+/g, " ").trim();
const isAlive = (element) => isConnected(element) && documentOf(element).defaultView !== null;
const isShown = (element) => isAlive(element) && checkVisibility(element, { visibilityProperty: true });
const nextTask = () => new Promise((resolve) => setTimeout(resolve));
/** Until the page has drawn once more. One that is out of sight never does. */
const nextDrawing = () =>
  new Promise((resolve) => {
    requestAnimationFrame(() => requestAnimationFrame(resolve));
    setTimeout(resolve, 250);
  });

const BUTTON_TYPES = new Set(["button", "submit", "reset", "image"]);
/** Fields that take no typed text, so a value is given to them whole. */
const PICKER_TYPES = new Set(["date", "time", "datetime-local", "month", "week", "color", "range"]);

const isInput = (element, ...types) => tagOf(element) === "input" && types.includes(element.type);
const isToggle = (element) => isInput(element, "checkbox", "radio");

function isEditingHost(element) {
  if (tagOf(element) === "body" && documentOf(element).designMode === "on") return true;
  return getAttribute(element, "contenteditable") !== null && element.isContentEditable === true;
}

function takesText(element) {
  const tag = tagOf(element);
  if (tag !== "input") return tag === "textarea" || isEditingHost(element);
  return !BUTTON_TYPES.has(element.type) && !isInput(element, "checkbox", "radio", "file", "hidden");
}

/** innerText doubles the break after a paragraph, and counts the <br> that props up an empty line. */
function linesOf(block) {
  const parts = [...block.childNodes].filter((part) => isElement(part) || part.data.trim());
  const isLine = (part) => isElement(part) && /^(p|div|pre|h\d|[uo]l|li|blockquote)$/.test(tagOf(part));
  if (parts.length && parts.every(isLine)) return parts.filter((part) => checkVisibility(part)).map(linesOf).join("\n");
  return block.innerText.replace(/\n$/, "");
}

/** Some editors take keys in a hidden textarea, and draw the text beside it. */
const drawnLines = (element) =>
  tagOf(element) === "textarea" && element.closest(".CodeMirror")?.querySelectorAll(".CodeMirror-code .CodeMirror-line");

const isEditor = (element) => isEditingHost(element) || Boolean(drawnLines(element));

function valueOf(element) {
  if (isInput(element, "file")) return [...element.files].map((file) => file.name).join("\n");
  if (tagOf(element) === "select" && element.multiple) {
    return [...element.selectedOptions].map((option) => tidy(option.label)).join(",");
  }
  if (!isEditor(element)) return String(element.value ?? "");
  const text = isEditingHost(element) ? linesOf(element) : [...drawnLines(element)].map(linesOf).join("\n");
  return text.replaceAll("\u00a0", " ").replace(/[\u200b\ufeff]/g, "");
}

/** Names a frame by its place among its parent's, which can be read across origins. */
function addressOf(view) {
  if (view === top) return "";
  let place = 0;
  while (place < view.parent.length && view.parent[place] !== view) place++;
  return `${addressOf(view.parent)}/${place}`;
}

/** The element and all that it is drawn inside, within its own document. */
function* outwards(element) {
  for (let at = element; at; ) {
    yield at;
    const parent = slotOf(at) ?? parentNode(at);
    at = isElement(parent) ? parent : parent && nodeType(parent) === Node.DOCUMENT_FRAGMENT_NODE && parent.host;
  }
}

/** The children as they are drawn: through open shadow roots, slots and same-origin frames. */
function drawnChildren(element, tag) {
  if (tag === "iframe" || tag === "frame") return [element.contentDocument?.documentElement].filter(Boolean);
  const assigned = tag === "slot" ? (element.assignedNodes?.() ?? []) : [];
  if (assigned.length) return assigned;
  const children = [];
  for (let at = firstChild(shadowOf(element) ?? element); at; at = nextSibling(at)) children.push(at);
  const closed = tag === "details" && !element.open;
  return closed ? children.filter(isElement) : children;
}

function elementAt(view, x, y) {
  let hit = view.document.elementFromPoint(x, y);
  while (hit && shadowOf(hit)) {
    const inner = shadowOf(hit).elementFromPoint(x, y);
    if (!inner || inner === hit) break;
    hit = inner;
  }
  return hit;
}

function focused() {
  let element = document.activeElement;
  for (;;) {
    const inner = element && (shadowOf(element) ?? element.contentDocument)?.activeElement;
    if (!inner) return element;
    element = inner;
  }
}

/** JSON with no half of a surrogate pair, which Rust would refuse. */
const toJson = (value) =>
  JSON.stringify(value).replace(/\\\\|\\ud[89a-f]../g, (found) => (found.length === 2 ? found : "\ufffd"));

const send = (message) => globalThis[CHANNEL]?.(toJson(message));

// Listeners sit on each window in the capture phase, where they run before the page's own.

const lifetime = new AbortController();
const listeners = [];

function on(types, listener) {
  for (const type of types.split(" ")) listeners.push([type, listener]);
}

/** Adding a listener again changes nothing, and restores it after document.open(). */
function listenTo(view) {
  for (const [type, listener] of listeners) {
    view.addEventListener(type, listener, { capture: true, signal: lifetime.signal });
  }
}

const targetOf = (event) => event.composedPath().find(isElement);
