// Changes a page as a new release or other data would. After one of the ENDINGS, no control is right.

/** What a designer might call it instead. Some share no word with the old name. */
const RENAMES = {
  Save: ["Submit", "Save changes", "Store", "Done", "Keep"],
  Submit: ["Send", "Submit form", "Save", "Hand in"],
  "Save claim": ["Submit claim", "Save", "File claim", "Lodge claim"],
  Update: ["Save", "Apply", "Update record", "Refresh"],
  "Book visit": ["Book", "Confirm visit", "Schedule visit"],
  Edit: ["Change", "Modify", "Edit member", "Revise"],
  Open: ["View", "Details", "Open record", "Go to"],
  View: ["Open", "Show", "View details", "Inspect"],
  Amount: ["Amount (USD)", "Total", "Amount:"],
  Note: ["Notes", "Comment", "Note (optional)"],
  Phone: ["Phone number", "Telephone", "Phone *"],
};
const renamed = (random, name) => random.pick(RENAMES[name] ?? [name.toUpperCase(), `${name} (new)`, `Your ${name.toLowerCase()}`]);
const everything = (page) => [...page.root.querySelectorAll("*")];

function wrap(random, element) {
  const inTable = ["TR", "TD", "TH", "TBODY", "THEAD", "LI", "DT", "DD", "LEGEND", "I"].includes(element.tagName);
  if (inTable || /row|cell|columnheader/.test(element.role) || !element.parentNode) return;
  const isInline = ["A", "BUTTON", "INPUT", "SPAN", "LABEL", "TEXTAREA"].includes(element.tagName);
  const wrapper = el(isInline && random.chance(0.5) ? "span" : "div", { class: random.chance(0.5) && "wrapper" });
  element.replaceWith(wrapper);
  wrapper.append(element);
}

const CHANGES = {
  ids(random, page) {
    const marked = everything(page).filter((element) => element.id);
    // Counted ids move to other elements; others become noise, with digits or without.
    const letters = random.pick(["abcdef0123456789", "bcdfghjklmnpqrstvwxz"]);
    const ids = page.app.ids === "counted" ? random.shuffled(marked.map(({ id }) => id)) : marked.map(() => random.word(letters));
    const now = new Map(marked.map(({ id }, at) => [id, ids[at]]));
    for (const label of page.root.querySelectorAll("label[for]")) label.htmlFor = now.get(label.htmlFor);
    marked.forEach((element, at) => (element.id = ids[at]));
  },
  classes(random, page) {
    const prefix = random.word("abcdefgh");
    for (const element of everything(page)) {
      if (element.className && element.tagName !== "I") element.className = `${prefix}-${[...element.className].reverse().join("")}`;
    }
  },
  order(random, page) {
    for (const parent of page.orders) parent.append(...random.shuffled([...parent.children]));
    if (!page.lines || random.chance(0.5)) return;
    const places = random.shuffled([0, 1, 2, 3, 4, 5]);
    for (const line of page.lines()) {
      const parts = [...line.children];
      line.append(...places.map((place) => parts[place]).filter(Boolean));
    }
  },
  wrappers(random, page) {
    for (const element of everything(page)) if (random.chance(element === page.truth ? 0.8 : 0.15)) wrap(random, element);
  },
  moved(random, page) {
    if (page.top && page.truth.kind) page.top.prepend(el("div", { class: "toolbar" }, page.truth));
    else page.root.prepend(page.main);
  },
  labels(random, page) {
    const controls = [page.truth, ...page.others].filter((control) => !control.isData && control.kind !== "icon");
    for (const control of controls) if (random.chance(0.4)) control.rename(renamed(random, control.called));
  },
  /** Another control with the same label, or records whose numbers extend the asked one. */
  twin(random, page) {
    if (page.row) {
      for (const number of [`${page.asked}0`, `${page.asked}-B`]) page.body.prepend(page.row(number).row);
      const recent = el("li", {}, el("a", { href: `/members/${page.asked}/history` }, page.asked));
      return page.root.prepend(el("aside", {}, el("h2", {}, "Recent"), el("ul", {}, recent)));
    }
    const panel = el(random.pick(["aside", "section", "div"]), {}, el("h2", {}, "Quick note"), page.panel(page.twin("quick")));
    page.content[random.pick(["before", "after"])](panel);
  },
};

const ENDINGS = {
  removed(random, page) {
    (page.row && random.chance(0.6) ? page.truth.row : page.truth.block).remove();
  },
  /** Another control, with the same id, class and position. */
  replaced(random, page) {
    const { truth } = page;
    if (truth.isData) return void truth.rename("K-1000");
    const label = random.pick(truth.kind ? ["Delete", "Discard", "Archive", "Escalate", "Void claim", "Transfer"] : ["Discount", "Fax", "Password"]);
    truth.rename(label);
    if (truth.name) truth.name = slug(label);
    if (truth.href) truth.href = `/${slug(label)}`;
  },
  /** Two records with the asked number. */
  doubled(random, page) {
    if (!page.row) return ENDINGS.removed(random, page);
    page.body[random.pick(["prepend", "append"])](page.row(page.asked, "K-4444").row);
  },
};

/** Shows the page as it is taught, then its mutants, each in a shadow root so that ids do not clash. */
function show(seed, mutants) {
  for (let number = 0; number <= mutants; number++) {
    const random = generator(seed * 1000 + number + 1e6);
    const asked = number ? random.pick(["K-3307", "K-5120", "M-774", "K-2041"]) : "K-2041";
    const page = build(seed, asked);
    const chosen = number ? random.shuffled(Object.keys(CHANGES)).slice(0, 1 + random.below(3)) : [];
    // In this order, so that what is added is changed like the rest.
    const changes = ["twin", "order", "moved", "labels", "ids", "classes", "wrappers"].filter((name) => chosen.includes(name));
    const ending = number && random.chance(0.25) ? random.pick(Object.keys(ENDINGS)) : "";
    const adds = ending === "doubled" && page.row;
    if (adds) ENDINGS.doubled(random, page);
    for (const name of changes) CHANGES[name](random, page);
    if (ending && !adds) ENDINGS[ending](random, page);
    const { localName } = page.truth;
    const place = ending ? null : [page.root, ...everything(page)].filter((one) => one.localName === localName).indexOf(page.truth);
    const answer = { asked, tag: localName, place, changes: [...changes, ending].join(" ").trim(), is_a_list: Boolean(page.row) };
    const host = el("x-case", { "data-testid": JSON.stringify(answer), style: "display: block" });
    host.attachShadow({ mode: "open" }).append(page.root);
    document.body.append(host);
  }
}
