// Posts the form by script, and then again in the ordinary way.
document.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const again = () => form.submit();
  fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) }).then(again, again);
});
