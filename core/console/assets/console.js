// Signs in, shows the view that the address names, and keeps it fresh.
import { element, get, isLost, keepToken, post } from "./api.js";
import { answer, clearCards, showCards, tick } from "./cards.js";

const POLL_MS = 1500;
const VIEWS = ["waiting", "queue", "runs", "run", "phones"];
const $ = (selector) => document.querySelector(selector);
const view = $("#view");
const markup = new WeakMap();
let session = null;
/** The view and its query. A reply to an earlier place is dropped. */
let place = null;
let toastTimer;

function toast(message) {
  Object.assign($("#toast"), { textContent: message, hidden: !message });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), 10_000);
}

function lock(why) {
  session = place = null;
  clearCards(view);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  for (const part of document.querySelectorAll("nav, main > :not(#view)")) part.hidden = true;
  $("#locked-why").textContent = why;
  $("#locked").hidden = false;
}

function fail(error) {
  if (error.status === 401) lock(error.message);
  else toast(isLost(error) ? "The console does not answer. Is it still running?" : error.message);
}

/** Replaces only the rows that have changed, so that focus and selection survive. */
function showRows({ items, empty }) {
  const rows = items.length ? items.map((item) => item.html) : [empty];
  const old = new Map([...view.children].map((row) => [markup.get(row), row]));
  for (const [html, row] of old) if (!rows.includes(html)) row.remove();
  rows.forEach((html, index) => {
    const row = old.get(html) ?? element(html);
    markup.set(row, html);
    if (view.children[index] !== row) view.insertBefore(row, view.children[index] ?? null);
  });
  for (const time of view.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    if (!isNaN(at)) time.textContent = at.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

async function refresh() {
  const asked = place;
  if (!asked) return;
  const turn = ++asked.sent;
  const list = await get(asked.name, { ...asked.query, q: $("#search input").value });
  if (asked !== place || turn < asked.shown) return;
  asked.shown = turn;
  if (asked.name === "waiting") showCards(view, list);
  else showRows(list);
}

async function count() {
  if (!session) return;
  const counts = await get("counts");
  for (const name of ["waiting", "queue"]) $(`#count-${name}`).textContent = counts[name] || "";
  document.title = `${counts.waiting ? `(${counts.waiting}) ` : ""}OpenAdapt console`;
}

async function keep(fresh) {
  if (!document.hidden || fresh === count) await fresh().catch(fail);
  setTimeout(keep, POLL_MS, fresh);
}

async function signIn(secret) {
  if (secret.has("pair")) {
    lock("");
    [$("#locked").hidden, $("#pair").hidden] = [true, false];
    $("#pair-form").onsubmit = async (event) => {
      event.preventDefault();
      event.submitter.disabled = true;
      const fields = { code: secret.get("pair"), name: $("#pair-form input").value };
      await post("pair", fields).then(({ token }) => (keepToken(token), navigate())).catch(fail);
      event.submitter.disabled = false;
    };
    return;
  }
  const token = secret.has("code") ? (await post("sign-in", secret)).token : secret.get("token");
  session = await get("session", {}, token ?? undefined);
  if (token) keepToken(token);
  $("#locked").hidden = $("#pair").hidden = true;
  $("nav").hidden = false;
  $("#phones-link").hidden = !session.at_computer;
  Object.assign($("#notice"), { textContent: session.read_only ?? "", hidden: !session.read_only });
  Object.assign($("#who"), { textContent: `You answer as ${session.person}.`, hidden: !session.person });
}

async function navigate() {
  const secret = new URLSearchParams(location.hash.slice(1));
  const hasSecret = ["token", "code", "pair"].some((name) => secret.has(name));
  if (hasSecret) history.replaceState(null, "", "/");
  if (hasSecret || !session) await signIn(secret);
  if (!session) return;
  const [named, query] = location.hash.slice(1).split("?");
  const name = VIEWS.includes(named) ? named : session.first_view;
  place = { name, query: Object.fromEntries(new URLSearchParams(query)), sent: 0, shown: 0 };
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name === "run" ? "runs" : name}` ? "page" : null;
  }
  $("#search").hidden = name !== "runs";
  view.className = name;
  clearCards(view);
  scrollTo(0, 0);
  await Promise.all([refresh(), count()]);
}

/** Shows the question that a button holds. What it will send is fixed now, whatever the list does behind it. */
function ask(button) {
  const dialog = $("#ask");
  const card = button.closest(".card");
  const once = crypto.randomUUID();
  $("#ask-title").textContent = button.dataset.ask;
  $("#ask-body").replaceChildren(button.nextElementSibling.content.cloneNode(true));
  $("#ask-body").onclick = (event) => {
    const choice = event.target.closest("button")?.dataset;
    // The second press of a double click on the opening button may land here.
    if (!choice || !dialog.open || event.detail > 1) return;
    dialog.close();
    const sent = card ? answer(card, choice.decline) : post(choice.post, `${choice.fields}&once=${once}`);
    sent.then(refresh).catch(fail);
  };
  dialog.showModal();
}

function zoom(picture) {
  if (!picture.src) return;
  $("#zoom img").src = picture.src;
  $("#zoom").showModal();
}

async function pairPhone() {
  const { html } = await post("pairing");
  $("#ask-title").textContent = "Scan this with the phone's camera";
  $("#ask-body").replaceChildren(element(html));
  $("#ask").showModal();
}

view.addEventListener("click", (event) => {
  const target = event.target.closest("button, img");
  if (!target) return;
  if (target.matches("img, .shot")) zoom(target.querySelector("img") ?? target);
  else if (target.matches("[data-ask]")) ask(target);
  else if (target.matches("[data-approve]")) answer(target.closest(".card"), "").catch(fail);
  else if (target.matches("[data-pair]") && event.detail < 2) pairPhone().catch(fail);
});
$("#zoom-size").onclick = ({ target }) => (target.ariaPressed = String(target.ariaPressed !== "true"));
$("#search").onsubmit = (event) => event.preventDefault();
$("#search").oninput = () => {
  place = { ...place, query: {} };
  refresh().catch(fail);
};
// Pressing the open tab again clears its finished cards.
$("nav").onclick = ({ target }) => {
  if (target.closest("a")?.hash === location.hash) navigate().catch(fail);
};
addEventListener("hashchange", () => navigate().catch(fail));
setInterval(tick, 1000, view);
navigate().catch(fail);
for (const fresh of [refresh, count]) setTimeout(keep, POLL_MS, fresh);
