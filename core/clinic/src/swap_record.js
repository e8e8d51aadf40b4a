// Turns the page to another patient while the form is being filled, as a shared "current patient" can.
document.querySelector("#note, #remark").addEventListener("input", ({ target: { form } }) => {
  const other = document.querySelector("#other");
  document.querySelector("#patient").replaceChildren(other.content.cloneNode(true));
  form.elements.patient_id.value = other.dataset.id;
  form.action = form.action.replace(/patients\/\d+/, `patients/${other.dataset.id}`);
});
