// The token goes in a header and never in a cookie, which a browser would send to every port of this host.
// A phone keeps its token. The computer's ends with the console, so the tab's memory is enough.
const storage = location.protocol === "https:" ? localStorage : sessionStorage;
const DEADLINE_MS = 30_000;

class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Whether the request got no reply at all. */
export const isLost = (error) => error instanceof TypeError || error.name === "TimeoutError";

export const keepToken = (token) => storage.setItem("token", token);

export async function send(method, path, fields = {}, token = storage.getItem("token")) {
  const form = new URLSearchParams(fields);
  const reply = await fetch(method === "GET" ? `/api/${path}?${form}` : `/api/${path}`, {
    method,
    body: method === "GET" ? undefined : form,
    headers: token ? { Authorization: `Bearer ${encodeURIComponent(token)}` } : {},
    // With no-referrer some browsers send "Origin: null".
    referrerPolicy: "same-origin",
    signal: AbortSignal.timeout(DEADLINE_MS),
  });
  if (!reply.ok) throw new Refused(reply.status, (await reply.json()).message);
  return reply;
}

export const get = async (...request) => (await send("GET", ...request)).json();
export const post = async (...request) => (await send("POST", ...request)).json();

/** The one way in which markup enters the page. The server has escaped every value in it. */
export function element(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content.firstElementChild;
}
