// Builds a seeded page with one control to find. `truth` is that element itself, so the right
// answer never depends on how it is described.

function generator(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    return (Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) >>> 0) / 2 ** 32;
  };
  const below = (count) => Math.floor(next() * count);
  const shuffled = (items) => items.map((item) => [next(), item]).sort((a, b) => a[0] - b[0]).map(([, item]) => item);
  const word = (letters) => Array.from({ length: 7 }, () => letters[below(letters.length)]).join("");
  return { below, shuffled, word, chance: (share) => next() < share, pick: (items) => items[below(items.length)] };
}

function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const FIELDS = ["Amount", "Amount paid", "Note", "Phone", "Email", "Street", "City", "Quantity", "Due date", "Reference"];
const NAMES = ["Ada Marsh", "Ben O'Hara", "Zoë Müller", "Li Wei", "Ben O'Hara", "Sam Okafor", "Ines Duarte"];
const slug = (text) => text.toLowerCase().replace(/\W+/g, "-");

/** How one app marks its elements. */
function habits(random) {
  const ids = random.pick(["chosen", "chosen", "counted", "none"]);
  const [names, tested, classes] = [random.chance(0.7), random.chance(0.2), random.chance(0.7)];
  let count = 0;
  return {
    ids,
    marks: (what, kind) => ({
      id: { chosen: slug(what), counted: `el-${++count}` }[ids],
      "data-testid": tested && slug(what),
      class: classes && kind,
    }),
    name: (what) => names && slug(what).replaceAll("-", "_"),
    class: (kind) => classes && kind,
  };
}

function field(app, layout, label, key) {
  const tag = label === "Note" ? "textarea" : "input";
  const input = el(tag, { ...app.marks(key, "control"), name: app.name(key) });
  const words = el(layout === "for" && input.id ? "label" : "span", { for: input.id }, label);
  input.rename = (text) => (layout === "placeholder" ? (input.placeholder = text) : (words.textContent = text));
  input.rename(label);
  input.called = label;
  input.block = {
    table: () => el("tr", {}, el("td", {}, words), el("td", {}, input)),
    around: () => el("p", {}, el("label", {}, words, " ", input)),
    placeholder: () => el("div", {}, input),
    for: () => el("div", { class: app.class("field") }, words, input),
  }[layout]();
  return input;
}

function button(app, kind, label, key = label) {
  const marks = app.marks(key, "btn");
  const control = {
    button: () => el("button", marks),
    input: () => el("input", { ...marks, type: "submit", name: app.name(key) }),
    div: () => el("div", { ...marks, role: "button" }),
    link: () => el("a", { ...marks, href: `/${slug(key)}` }),
    icon: () => el("button", { ...marks, type: "button" }, el("i", {})),
  }[kind]();
  control.rename = (text) => {
    if (kind === "icon") control.firstChild.className = `icon icon-${slug(text)}`;
    else control[kind === "input" ? "value" : "textContent"] = text;
  };
  control.rename(label);
  return Object.assign(control, { called: label, kind, block: control });
}

function formPage(random, app) {
  const layout = random.pick(["for", "around", "table", "placeholder"]);
  const [kind, inForm] = [random.pick(["button", "button", "input", "div", "icon"]), random.chance(0.75)];
  const groups = random.pick([[""], [""], ["Billing", "Delivery"], ["Contact", "Next of kin"]]);
  const labels = random.shuffled(FIELDS).slice(0, 3 + random.below(3));
  const fields = [];
  const holder = (inputs) => el(layout === "table" ? "table" : "div", {}, inputs.map((input) => input.block));
  const parts = groups.map((group) => {
    const own = labels.map((label) => field(app, layout, label, `${group} ${label}`.trim()));
    fields.push(...own);
    return group ? el("fieldset", {}, el("legend", {}, group), holder(own)) : holder(own);
  });
  const others = random.shuffled(["Cancel", "Delete", "Save and add another", "Preview", "Print"]).slice(0, 2);
  const buttons = [random.pick(["Save", "Submit", "Save claim", "Update", "Book visit"]), ...others].map((label) => button(app, kind, label));
  const bar = el("div", { class: app.class("actions") }, random.shuffled(buttons));
  const form = el(inForm ? "form" : "div", {}, el("div", {}, parts), bar);
  const truth = random.chance(0.5) ? buttons[0] : random.pick(fields);
  const twin = (key) => (truth.kind ? button(app, kind, truth.called, key) : field(app, layout, truth.called, key));
  const panel = (control) => {
    const beside = field(app, layout, "Message", "side message");
    return el(inForm ? "form" : "div", {}, control.kind ? [holder([beside]), control] : holder([beside, control]));
  };
  const orders = [bar, parts[0].parentNode, ...new Set(fields.map((input) => input.block.parentNode))];
  return { content: form, truth, twin, panel, orders, others: [...fields, ...buttons].filter((one) => one !== truth), top: form };
}

function menuPage(random, app) {
  const kind = random.pick(["link", "link", "button"]);
  const labels = random.shuffled(["Members", "Claims", "Claims archive", "New claim", "Reports", "Search", "Settings"]);
  const items = labels.slice(0, 5).map((label) => button(app, kind, label));
  const menu = el("ul", {}, items.map((item) => (item.block = el("li", {}, item))));
  const twin = (key) => Object.assign(button(app, kind, items[0].called, key));
  return { content: menu, truth: items[0], twin, panel: (control) => control, orders: [menu], others: items.slice(1) };
}

function listPage(random, app, asked) {
  const layout = random.pick(["table", "table", "grid", "inputs", "items", "cards", "terms", "sections"]);
  const [label, kind] = [random.pick(["Edit", "Open", "View"]), random.pick(["link", "link", "button", "icon"])];
  const [referrers, byNumber] = [random.chance(0.4), layout === "table" && random.chance(0.3)];
  const numbers = ["K-2041", "K-3307", "K-5120", "K-7788", "M-774", "K-9001"];
  const heads = ["Number", "Name", "Seen", ...(referrers ? ["Referred by"] : []), "Actions"];
  const row = (number, key = number) => {
    const control = button(app, byNumber ? "link" : kind, byNumber ? number : label, `${label} ${key}`);
    if (control.href) control.href = `/members/${key}/${slug(label)}`;
    const other = button(app, kind, "Delete", `delete ${key}`);
    if (other.href) other.href = `/members/${key}/delete`;
    const referrer = random.pick(numbers.filter((one) => one !== number));
    const texts = [number, random.pick(NAMES), `${1 + random.below(50)} minutes ago`, ...(referrers ? [referrer] : [])];
    const actions = byNumber ? [other] : [control, " ", other];
    const cells = (tag, role, show) => [...texts.map(show), actions].map((content) => el(tag, { role }, content));
    const lines = (tag) => texts.map((text, at) => el(tag, { class: app.class(slug(heads[at])) }, at === 3 ? `Referred by: ${text}` : text));
    const block = {
      table: () => el("tr", {}, cells("td", "", (text, at) => (byNumber && !at ? control : text))),
      grid: () => el("div", { role: "row" }, cells("div", "gridcell", (text) => text)),
      inputs: () => el("tr", {}, cells("td", "", (value) => el("input", { value }))),
      items: () => el("li", {}, lines("div"), el("div", {}, actions)),
      cards: () => el("div", { class: app.class("card") }, lines("p"), el("div", {}, actions)),
      terms: () => el("article", {}, el("dl", {}, texts.map((text, at) => el("div", {}, el("dt", {}, heads[at]), el("dd", {}, text)))), actions),
      sections: () => el("section", {}, el("h3", {}, number), lines("p").slice(1), el("div", {}, actions)),
    }[layout]();
    return Object.assign(control, { row: block, other, isData: byNumber });
  };
  const controls = numbers.map((number) => row(number));
  const isTable = ["table", "inputs", "grid"].includes(layout);
  const body = el({ table: "tbody", inputs: "tbody", items: "ul" }[layout] ?? "div", {}, controls.map((one) => one.row));
  const head = layout === "grid"
    ? el("div", { role: "row" }, heads.map((text) => el("div", { role: "columnheader" }, text)))
    : el("tr", {}, heads.map((text) => el("th", {}, text)));
  const content = !isTable ? body : layout === "grid" ? el("div", { role: "grid" }, head, body) : el("table", {}, el("thead", {}, head), body);
  const lines = () => [...(isTable ? [head] : []), ...body.children].map((one) => one.querySelector("dl") ?? one);
  const truth = controls[numbers.indexOf(asked)];
  return { content, truth, row, body, lines, asked, orders: [body], others: controls.map((one) => one.other) };
}

/** The same seed gives the same page. In a list, `asked` is the record whose control is the truth. */
function build(seed, asked) {
  const random = generator(seed);
  const app = habits(random);
  const page = random.pick([formPage, formPage, formPage, listPage, listPage, listPage, menuPage])(random, app, asked);
  const links = ["Home", "Help", "Sign out"].map((label) => button(app, "link", label));
  const search = el("form", {}, field(app, "placeholder", "Search", "site search").block, button(app, "button", "Go"));
  const main = el(random.pick(["main", "div"]), {}, el("h1", {}, random.pick(["Claims", "Front desk"])), page.content);
  const root = el("div", {}, el(random.pick(["nav", "header", "div"]), {}, links, random.chance(0.5) && search), main);
  return { ...page, root, main, app };
}
