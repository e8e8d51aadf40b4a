// Runs in the own world of each page and worker under a guard. It makes a write wait for the guard's
// answer where the browser cannot hold it, or would let it go if the guard died:
//
// - a write to an address where a save has been tried, so that an app cannot retry a refused one;
// - a message on a WebSocket;
// - any write from a worker that was running before the guard came.
//
// With no answer, nothing is sent. The function's result takes the guard's calls.
(() => {
  const ANSWER_LIMIT_MS = 30_000;
  const LATCH = Symbol.for("openadapt.latch");
  if (globalThis[LATCH]) return globalThis[LATCH];

  const nativeFetch = fetch.bind(globalThis);
  const shut = new Set();
  const waiting = new Map();
  let guarded = true;
  let unseen = false;
  let lastId = 0;
  /** A person's or an agent's input is being handled just now. */
  let prompted = false;
  /** The guard's reply to a write that comes after it has ended. */
  let lastWord = null;

  for (const type of ["click", "submit", "keydown"]) {
    const note = (event) => {
      prompted ||= event.isTrusted;
      setTimeout(() => (prompted = false));
    };
    addEventListener(type, note, true);
  }

  const say = (message) => globalThis.openadaptGuard?.(JSON.stringify(message));

  function mustAsk(method, address) {
    if (/^(GET|HEAD|OPTIONS)$/i.test(method)) return false;
    const { origin, pathname } = new URL(address, globalThis.document?.baseURI ?? location.href);
    return guarded ? unseen || shut.has(origin + pathname) : !prompted && shut.has(origin + pathname);
  }

  /** Gives the guard's refusal, or else null and a function to call with the write's status. */
  function ask(write) {
    if (!guarded) return Promise.resolve([lastWord, () => {}]);
    const id = ++lastId;
    return new Promise((resolve, reject) => {
      waiting.set(id, (refusal) => resolve([refusal, (status) => say({ is: "done", id, status })]));
      setTimeout(() => waiting.delete(id) && reject(new TypeError("the guard did not answer")), ANSWER_LIMIT_MS);
      say({ is: "ask", id, ...write });
    });
  }

  async function askAbout(request) {
    const { method, url, headers } = request;
    const write = { method, url, type: headers.get("content-type") ?? "", prompted: prompted && !unseen };
    return ask({ ...write, body: await request.clone().text() });
  }

  async function askAndFetch(request) {
    const [refusal, done] = await askAbout(request);
    if (refusal) return new Response(refusal.body, refusal);
    const reply = nativeFetch(request);
    reply.then(({ status }) => done(status), () => done(0));
    return reply;
  }

  globalThis.fetch = function fetch(input, init) {
    try {
      if (mustAsk(init?.method ?? input?.method ?? "GET", input?.url ?? input)) {
        return askAndFetch(new Request(input, init));
      }
    } catch {
      // The browser's own fetch says what is wrong with the arguments.
    }
    return nativeFetch(input, init);
  };

  function wrap(type, name, wrapper) {
    const native = type?.prototype[name];
    if (!native) return;
    type.prototype[name] = function (...args) {
      return wrapper(this, args, (...given) => native.apply(this, given));
    };
  }

  wrap(globalThis.Navigator, "sendBeacon", (_, [url, body], native) => {
    if (!mustAsk("POST", url)) return native(url, body);
    askAndFetch(new Request(url, { method: "POST", body, keepalive: true, credentials: "include" })).catch(() => {});
    return true;
  });

  const opened = new WeakMap();
  const SHOWN = ["readyState", "status", "responseText", "response", "getResponseHeader"];

  function finish(xhr, event, { status, body, headers }) {
    const response = xhr.responseType === "json" && body ? JSON.parse(body) : body;
    const values = [4, status, body, response, (name) => new Headers(headers).get(name)];
    SHOWN.forEach((name, at) => Object.defineProperty(xhr, name, { value: values[at], configurable: true }));
    for (const type of ["readystatechange", event, "loadend"]) xhr.dispatchEvent(new ProgressEvent(type));
  }

  wrap(globalThis.XMLHttpRequest, "open", (xhr, args, native) => {
    SHOWN.forEach((name) => delete xhr[name]);
    opened.set(xhr, { method: args[0], url: args[1], blocks: args.length > 2 && !args[2], headers: {} });
    return native(...args);
  });
  wrap(globalThis.XMLHttpRequest, "setRequestHeader", (xhr, [name, value], native) => {
    native(name, value);
    if (opened.has(xhr)) opened.get(xhr).headers[name] = value;
  });
  wrap(globalThis.XMLHttpRequest, "send", (xhr, [body], native) => {
    const call = opened.get(xhr);
    if (!call || !mustAsk(call.method, call.url)) return native(body);
    // A blocking call cannot wait for an answer. The browser holds it if an input caused it.
    if (call.blocks && prompted && !unseen) return native(body);
    if (call.blocks) throw new DOMException("the guard cannot hold this request", "NetworkError");
    askAbout(new Request(call.url, { ...call, body })).then(
      ([refusal, done]) => {
        if (refusal) return finish(xhr, "load", refusal);
        xhr.addEventListener("loadend", () => done(xhr.status), { once: true });
        native(body);
      },
      () => finish(xhr, "error", { status: 0, body: "" }),
    );
  });

  /** The last message of each socket, which the next must follow. */
  const turns = new WeakMap();
  wrap(globalThis.WebSocket, "send", (socket, [data], native) => {
    const url = socket.url.replace(/^ws/, "http");
    if (socket.readyState !== WebSocket.OPEN || !(guarded || mustAsk("WS", url))) return native(data);
    const write = { method: "WS", url, body: data };
    const answer = typeof data === "string" ? ask(write) : Promise.resolve([null, () => {}]);
    const kept = data instanceof Blob ? data : structuredClone(data);
    const pass = ([refusal, done]) => refusal || done(void native(kept));
    turns.set(socket, Promise.all([answer, turns.get(socket)]).then(([one]) => pass(one)).catch(() => {}));
  });
  wrap(globalThis.WebSocket, "close", (socket, args, native) =>
    turns.has(socket) ? void turns.get(socket).then(() => native(...args)) : native(...args),
  );

  return (globalThis[LATCH] = {
    begin(isUnseen) {
      guarded = true;
      unseen = isUnseen;
    },
    shut: (addresses) => addresses.forEach((address) => shut.add(address)),
    answer(id, refusal) {
      waiting.get(id)?.(refusal);
      waiting.delete(id);
    },
    end(opened, refusal) {
      opened.forEach((address) => shut.delete(address));
      [guarded, lastWord] = [false, refusal];
      for (const id of waiting.keys()) this.answer(id, refusal);
    },
  });
})()
