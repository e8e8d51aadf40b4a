// What an element is and what it is called.

const MOST_NAME = 120;

const ROLES = new Map(
  Object.entries({
    article: "article", aside: "complementary", button: "button", dd: "definition", dialog: "dialog",
    dt: "term", fieldset: "group", form: "form", h1: "heading", h2: "heading", h3: "heading",
    h4: "heading", h5: "heading", h6: "heading", li: "listitem", main: "main", menu: "list",
    nav: "navigation", ol: "list", option: "option", output: "status", select: "combobox",
    summary: "button", table: "table", td: "cell", textarea: "textbox", tr: "row", ul: "list",
  }),
);
const NAMED_ROLES = new Set([
  "button", "link", "tab", "menuitem", "menuitemcheckbox", "menuitemradio", "option", "treeitem",
  "switch", "checkbox", "radio", "combobox",
]);
const UNREAD_TAGS = new Set(["script", "style", "template", "noscript", "head"]);
const FIELD_TAGS = new Set(["input", "select", "textarea"]);
/** A label may wrap its field's suggestions and buttons, which come and go. */
const NO_PART_OF_A_LABEL = "[role=listbox], [role=option], [role=menu], button";

function roleOf(element, tag) {
  if (takesText(element)) return "textbox";
  const stated = attr(element, "role").trim().toLowerCase().split(/\s+/)[0];
  if (stated) return stated === "none" || stated === "presentation" ? "" : stated;
  switch (tag) {
    case "a":
    case "area":
      return getAttribute(element, "href") === null ? "" : "link";
    case "input":
      return isToggle(element) ? element.type : element.type === "hidden" ? "" : "button";
    case "th": {
      const scope = attr(element, "scope").toLowerCase();
      if (scope) return scope.startsWith("row") ? "rowheader" : "columnheader";
      return !element.closest("thead") && besideData(parentNode(element)) ? "rowheader" : "columnheader";
    }
    case "header":
    case "footer":
      if (element.closest("article, aside, main, nav, section")) return "";
      return tag === "header" ? "banner" : "contentinfo";
    default:
      return ROLES.get(tag) ?? "";
  }
}

/** An empty corner cell does not make a row of headings a row of data. */
function besideData(row) {
  const cells = row.cells ?? [];
  return [cells[0], cells[1], cells[cells.length - 1]].some(
    (cell, place) => cell && tagOf(cell) === "td" && (place > 0 || firstChild(cell)),
  );
}

/** The start of what `root` says, without its fields. Bounded, so that a reading stays linear. */
function wordsOf(root, unread = null) {
  let words = "";
  let picture = "";
  let budget = 300;
  const visit = (node) => {
    if (nodeType(node) === Node.TEXT_NODE) words += node.data.replace(/\s+/g, " ");
    if (!isElement(node)) return;
    const tag = tagOf(node);
    if (UNREAD_TAGS.has(tag) || FIELD_TAGS.has(tag) || isEditingHost(node)) return;
    if (unread && node !== root && matches(node, unread)) return;
    const { display } = getComputedStyle(node);
    if (display === "none" && node !== root) return;
    picture ||= attr(node, "aria-label") || attr(node, "alt") || attr(node, "title");
    if (tag === "svg") {
      picture ||= node.querySelector("title")?.textContent ?? "";
      return;
    }
    const gap = tag !== "br" && (display === "inline" || display === "contents") ? "" : " ";
    words += gap;
    for (const child of drawnChildren(node, tag)) {
      if (budget-- <= 0 || words.length > 4 * MOST_NAME) break;
      visit(child);
    }
    words += gap;
  };
  visit(root);
  return tidy(words) || tidy(picture);
}

const clipped = (text) => (text.length > MOST_NAME ? [...text].slice(0, MOST_NAME).join("").trim() : text);

function ariaName(element) {
  const named = (id) => id && rootOf(element).getElementById?.(id);
  const others = () => attr(element, "aria-labelledby").split(/\s+/).map(named).filter(Boolean);
  return tidy(attr(element, "aria-label")) || tidy(others().map((other) => wordsOf(other)).join(" "));
}

function nameOf(element, tag) {
  const said = tag === "input" ? element.value : wordsOf(element);
  const unsaid = () => attr(element, "title") || attr(element, "alt") || (tag === "input" ? element.type : "");
  return clipped(ariaName(element) || tidy(said || unsaid()));
}

/** Gives each field's labels. `field.labels` would search the whole page once for each field. */
function labelFinder() {
  const searched = new Set();
  const labels = new Map();
  return (field) => {
    const root = rootOf(field);
    if (!searched.has(root)) {
      searched.add(root);
      for (const label of root.querySelectorAll("label")) {
        labels.set(label.control, [...(labels.get(label.control) ?? []), label]);
      }
    }
    return labels.get(field) ?? [];
  };
}

function labelOf(field, labels) {
  return clipped(
    labels.map((label) => wordsOf(label, NO_PART_OF_A_LABEL)).find(Boolean) ||
      ariaName(field) ||
      tidy(attr(field, "placeholder") || attr(field, "title")) ||
      (isToggle(field) && wordsBeside(field, nextSibling, 1)) ||
      wordsBeside(field, previousSibling, 3),
  );
}

/** The nearest text on one side, unless another field comes first. */
function wordsBeside(field, step, levels) {
  for (let from = field; levels-- > 0 && isElement(from); from = parentNode(from)) {
    for (let at = step(from), left = 6; at && left-- > 0; at = step(at)) {
      if (isElement(at)) {
        if (!checkVisibility(at)) continue;
        const fields = "input:not([type=hidden]), select, textarea, button";
        if (matches(at, fields) || Element.prototype.querySelector.call(at, fields)) return "";
      }
      const words = wordsOf(at);
      if (words) return words;
    }
    if (["tr", "form", "body"].includes(parentNode(from)?.localName)) break;
  }
  return "";
}
