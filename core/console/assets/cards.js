// The cards that wait for a yes. None ever moves: a new one goes at the end, and a finished one keeps its
// place and size until the person clears it.
import { element, isLost, post, send } from "./api.js";

/** A press that was meant for something else must not land on a card that has just appeared. */
const ARM_MS = 700;

export function showCards(view, { items, empty }) {
  const shown = new Map([...view.querySelectorAll(".card")].map((card) => [card.dataset.key, card]));
  for (const { key, html } of items) {
    if (!shown.has(key)) add(view, key, html);
    else if (shown.get(key).dataset.state === "gone") enter(shown.get(key), "open");
    shown.delete(key);
  }
  for (const card of shown.values()) {
    if (card.dataset.state === "open") enter(card, "gone", "No longer waiting");
  }
  if (!view.firstChild) view.append(element(empty));
  tick(view);
}

function add(view, key, html) {
  const card = element(html);
  Object.assign(card.dataset, { key, ends: Date.now() + card.dataset.secondsLeft * 1000 });
  view.querySelector(".empty")?.remove();
  view.append(card);
  enter(card, "open");
  setTimeout(() => mark(card, "armed"), ARM_MS);
}

function mark(card, fact) {
  card.dataset[fact] = "";
  enableButtons(card);
}

function enter(card, state, words = "") {
  card.dataset.state = state;
  card.querySelector("[role=status]").textContent = words;
  enableButtons(card);
}

function enableButtons(card) {
  const { state, armed, seen } = card.dataset;
  const isOpen = state === "open" && armed !== undefined;
  for (const button of card.querySelectorAll(".choices button")) {
    button.disabled = !isOpen || (button.matches(".primary") && seen === undefined);
  }
}

async function loadScreenshot(card) {
  const [picture, caption] = card.querySelectorAll(".shot img, .shot span");
  card.dataset.loading = "";
  try {
    const png = await (await send("GET", "screenshot", card.dataset.fields)).blob();
    picture.src = URL.createObjectURL(png);
    await picture.decode();
    caption.textContent = "Enlarge";
    mark(card, "seen");
  } catch (error) {
    caption.textContent = `No screenshot, so this cannot be approved. ${error.message}`;
    // A lost connection is worth another try.
    if (isLost(error)) delete card.dataset.loading;
  }
}

export function tick(view) {
  for (const card of view.querySelectorAll(".card[data-state=open]")) {
    const left = Math.max(0, Math.round((card.dataset.ends - Date.now()) / 1000));
    const clock = card.querySelector(".left");
    clock.textContent = left < 120 ? `${left} s left` : `${Math.floor(left / 60)} min left`;
    clock.classList.toggle("bad", left < 120);
    if (card.dataset.loading === undefined) loadScreenshot(card);
  }
}

/** An empty `decline` approves. */
export async function answer(card, decline) {
  if (card.dataset.state !== "open" && !decline) return;
  enter(card, "sending", "Sending…");
  try {
    await post("answer", `${card.dataset.fields}&decline=${decline}`);
    enter(card, decline ? "declined" : "approved", decline ? "Declined" : "Approved");
  } catch (error) {
    enter(card, "open");
    throw isLost(error) ? new Error("The answer may not have arrived. Look again.") : error;
  }
}

export function clearCards(view) {
  for (const picture of view.querySelectorAll(".shot img")) URL.revokeObjectURL(picture.src);
  view.replaceChildren();
}
