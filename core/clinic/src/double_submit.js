// Posts the form twice by script, and then again in the ordinary way.
document.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const post = () => fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
  Promise.allSettled([post(), post()]).then(() => form.submit());
});
