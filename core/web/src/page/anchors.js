// Answers for the reference's anchors. Its bundles hold hashes of these strings, so each must come out
// exactly as its recorder made it. Rust chooses among the candidates.

{
  const ROW = "tr, li, [role=row], [role=listitem]";
  const CELL = "td, th, [role=cell], [role=gridcell]";
  const FIELD = "input, select, textarea";
  const TARGET =
    `button, a[href], ${FIELD}, [role=button], [role=link], [role=menuitem], [role=tab], [role=option], [onclick], [data-id]`;
  const MOST_PARTS = 40;

  const closest = method(Element, "closest");
  const contains = method(Node, "contains");
  const textContent = getter(Node, "textContent");
  const childrenOf = getter(Element, "children");
  const squeezed = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  const isListed = (element) => placeOf(element) !== undefined && !placeOf(element).node.hidden;
  let lastMeant = null;

  /** The text under `root`, with whatever `instead` gives for an element in place of that element's. */
  function textUnder(root, instead) {
    let text = "";
    for (let at = firstChild(root); at; at = nextSibling(at)) {
      if (isElement(at)) text += instead(at) ?? textUnder(at, instead);
      else if (nodeType(at) === Node.TEXT_NODE) text += at.data;
    }
    return text;
  }

  function rowIdentity(row, hit) {
    const own = closest(hit, CELL) ?? hit;
    const declared = tidy(attr(row, "data-openadapt-identity") || attr(row, "aria-label"));
    return declared || tidy(textUnder(row, (element) => (element === own ? "" : null)));
  }

  function groupIdentity(field) {
    if (!matches(field, FIELD) || BUTTON_TYPES.has(field.type) || isInput(field, "hidden", "password")) return "";
    const valueShown = (other) => {
      if (other === field || isInput(other, "hidden", "password")) return "";
      if (isToggle(other)) return other.checked ? "[x]" : "[ ]";
      return tagOf(other) === "select" ? tidy(other.selectedOptions[0]?.textContent ?? "") : other.value;
    };
    const textWith = (group, ofField) =>
      tidy(textUnder(group, (one) => (matches(one, FIELD) ? ofField(one) : matches(one, "script, style") ? "" : null)));
    for (let group = parentNode(field), left = 4; left-- > 0 && isElement(group); group = parentNode(group)) {
      if (matches(group, "html, body, form, fieldset") || queryAll(group, FIELD).length > 8) break;
      if (!textWith(group, () => "")) continue;
      const identity = textWith(group, (other) => ` ${valueShown(other)} `);
      return identity.length <= 512 ? identity : "";
    }
    return "";
  }

  /** What the row's attributes and link say of its record, without anything that only counts rows. */
  function recordKey(row, element) {
    const place = [...childrenOf(parentNode(row))].indexOf(row);
    const counter = "row|item|idx|index|cell|col|column|line|pos|position|listviewitem|node|child";
    const counts = (value) => {
      const words = value.split(/[^a-z0-9]+/i).filter(Boolean).join(" ");
      const only = value.match(/\d+/g)?.length === 1 ? Number(value.match(/\d+/)[0]) : NaN;
      const named = new RegExp(`(^| )((${counter}) ?\\d+|[rc] \\d+|r\\d+c\\d+)( |$)`, "i");
      return named.test(words) || /^\d{1,3}( \d{1,3})+$/.test(words) || only === place || only === place + 1;
    };
    const isKey = (name) =>
      name === "data-openadapt-record" ||
      (/^data-(.*-)?(id|key|uid|uuid|guid|mrn|pid|record|recordid)$/.test(name) && !/index|idx|pos|order|rank|seq/.test(name));
    const parts = new Set();
    for (const owner of [...outwards(element)].filter((one) => contains(row, one)).slice(0, 12)) {
      for (const name of Element.prototype.getAttributeNames.call(owner).filter(isKey)) {
        const value = attr(owner, name).trim();
        if (value && value.length <= 256 && !counts(value)) parts.add(`${name}=${value}`);
      }
    }
    const links = [row, ...queryAll(row, "a")].filter((one) => matches(one, "a[href]"));
    const link = links.findLast((one) => contains(one, element)) ?? (links.length === 1 ? links[0] : null);
    if (link && /^https?:$/.test(link.protocol)) {
      const ids = [...new URLSearchParams(link.search)].filter(([name]) => /(^|[_-])(id|key|uid|uuid|guid|mrn|pid)$/i.test(name));
      const query = ids.map((pair) => pair.join("=")).sort().join("&");
      const address = link.pathname + (query && `?${query}`) + link.hash;
      if (address !== documentOf(link).location.pathname && address.length <= 512 && !counts(address)) parts.add(`href=${address}`);
    }
    return [...parts].sort().join("\n");
  }

  function recordedRole(element) {
    const byTag = { button: "button", a: "link", input: "textbox", textarea: "textbox", select: "combobox" };
    return attr(element, "role") || byTag[tagOf(element)];
  }

  function namesOf(element) {
    const { node } = placeOf(element);
    const own = [attr(element, "aria-label"), node.name, node.control?.label];
    if (matches(element, FIELD)) {
      const labels = [...(element.labels ?? [])].map((label) => textUnder(label, (one) => (matches(one, FIELD) ? "" : null)));
      own.push(...labels, ...["placeholder", "name", "title"].map((name) => attr(element, name)));
    } else {
      own.unshift(tidy(textContent(element)).slice(0, MOST_NAME));
      own.push(attr(element, "name"), attr(element, "title"));
    }
    return [...new Set(own.map((name) => tidy(name ?? "")).filter(Boolean))];
  }

  /** The bundle does not say which part of `element` was hit, and a row's identity leaves that part out. */
  function candidate(element, by, parts = [element, ...queryAll(element, "*")].slice(0, MOST_PARTS)) {
    const row = closest(element, ROW);
    const ofRow = row ? parts.filter((part) => closest(part, ROW) === row).map((part) => rowIdentity(row, part)) : [];
    const identities = [...new Set(ofRow.some(Boolean) ? ofRow : [groupIdentity(element)])].filter(Boolean);
    const listed = row && isListed(row) && ofRow.some(Boolean);
    const record = listed && { row: uidOf(row), record_key: recordKey(row, element) };
    return { uid: uidOf(element), by, names: namesOf(element), identities, ...record };
  }

  /** The elements at the same place in the other rows of its list. */
  function twinsOf(element) {
    const row = closest(element, ROW);
    if (!row) return [];
    const path = [];
    for (let at = element; at !== row; at = parentNode(at)) path.unshift([...childrenOf(parentNode(at))].indexOf(at));
    const others = [...queryAll(closest(row, "table, [role=grid]") ?? parentNode(row), ROW)].filter((other) => other !== row);
    const twins = others.map((other) => path.reduce((at, index) => at && childrenOf(at)[index], other));
    return twins.filter((twin) => twin && isListed(twin)).map((twin) => candidate(twin, "twin"));
  }

  function fitsSelector(element, selector) {
    try {
      return Boolean(selector) && matches(element, selector);
    } catch {
      return false;
    }
  }

  function findAnchor({ locator: { selector, role, name, frame_path: frames }, text, cells }) {
    const found = [];
    const wanted = squeezed(text);
    const says = (element) => squeezed(textContent(element)) === wanted;
    for (const { element, node, start, end } of latest.places.values()) {
      if (node.hidden || (role && Boolean(frames) === (documentOf(element) === document))) continue;
      const hasTheRole = role ? recordedRole(element) === role || node.role === role : Boolean(node.control);
      if (fitsSelector(element, selector)) {
        lastMeant = element;
        found.push(candidate(element, "selector"), ...twinsOf(element));
      }
      if (name && hasTheRole && namesOf(element).includes(tidy(name))) {
        found.push(candidate(element, "name"));
      } else if (wanted && end - start < MOST_PARTS && says(element) && ![...childrenOf(element)].some(says)) {
        found.push(candidate(element, "text"));
      } else if (cells && isElement(parentNode(element)) && matches(parentNode(element), ROW)) {
        found.push(candidate(element, "cell"));
      }
    }
    return found;
  }

  function anchorAt([x, y]) {
    let hit = elementAt(window, x, y);
    while (hit?.contentDocument) {
      const box = hit.getBoundingClientRect();
      [x, y] = [x - box.left - hit.clientLeft, y - box.top - hit.clientTop];
      hit = elementAt(hit.contentWindow, x, y);
    }
    const element = hit && [closest(hit, TARGET), ...outwards(hit)].find((one) => one && isListed(one));
    return element ? [candidate(element, "picture", [hit]), ...twinsOf(element)] : [];
  }

  function focusedAnchor() {
    const element = [...outwards(focused() ?? document.documentElement)].find(isListed);
    return element ? { uid: uidOf(element), names: namesOf(element) } : null;
  }

  /** Each input brings its own target into view, but some lists draw their rows only as they are scrolled. */
  function wheel([left, top]) {
    const scrolls = (one) => one.scrollHeight > one.clientHeight && /auto|scroll/.test(getComputedStyle(one).overflowY);
    const near = lastMeant && isAlive(lastMeant) ? lastMeant : (focused() ?? document.documentElement);
    ([...outwards(near)].find(scrolls) ?? window).scrollBy({ left, top, behavior: "instant" });
  }

  Object.assign(globalThis.oaf, { findAnchor, anchorAt, focusedAnchor, wheel });
}
