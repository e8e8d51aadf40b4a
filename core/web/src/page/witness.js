// Runs in the page's own world while recording, and answers one question from record.js:
// is a script of the page on the stack? It cancels the event to say yes.

const answer = (event) => {
  const { stackTraceLimit, prepareStackTrace } = Error;
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = undefined;
  const { stack } = new Error();
  Object.assign(Error, { stackTraceLimit, prepareStackTrace });
  if (/:\/\/|\b(blob|data|about):|\.m?js\b/.test(stack)) event.preventDefault();
};
const listen = () => addEventListener(`${CHANNEL}_who`, answer);
listen();
// document.open() drops every listener.
new MutationObserver(listen).observe(document, { childList: true });
