const query = new URLSearchParams(location.search);
const fault = query.get("fault") ?? "ok";
const referrals = [
  { id: "p1", name: "Jane Sample", born: "1980-01-01", reason: "Knee pain referral", priority: "High" },
  { id: "p2", name: "Omar Example", born: "1974-06-18", reason: "Chest clinic referral", priority: "Medium" },
  { id: "p3", name: "Lena Madeup", born: "1992-11-03", reason: "Skin clinic referral", priority: "Low" },
];
// The first referral is listed twice, and its twin opens another patient.
if (query.get("drift") === "ambiguous") referrals.unshift({ ...referrals[0], opens: "p2" });

const byId = (id) => document.getElementById(id);
const added = [];
let patient = null;
let justSaved = false;

const screens = {
  login() {
    byId("signin").onclick = () => (location.hash = "tasks");
  },

  tasks() {
    for (const referral of referrals) {
      const row = byId("tasks-table").tBodies[0].insertRow();
      for (const text of [referral.name, referral.reason, referral.priority]) row.insertCell().textContent = text;
      const open = row.insertCell().appendChild(document.createElement("button"));
      Object.assign(open, { className: "open-btn", textContent: "Open" });
      open.id = referral.opens ? "open-p0" : `open-${referral.id}`;
      open.onclick = () => (location.hash = `patient/${referral.opens ?? referral.id}`);
    }
  },

  patient() {
    Object.assign(byId("saved-banner"), { hidden: !justSaved, textContent: justSaved ? "Encounter saved" : "" });
    justSaved = false;
    for (const one of added.filter((one) => one.patient_id === patient.id)) {
      byId("encounter-list").appendChild(document.createElement("li")).textContent = `${one.type}: ${one.note}`;
    }
    byId("new-encounter").onclick = () => (location.hash = "encounter");
  },

  encounter() {
    let type = "";
    const choices = [...byId("type-seg").children];
    for (const choice of choices) {
      choice.onclick = () => {
        type = choice.textContent;
        for (const other of choices) other.setAttribute("aria-pressed", other === choice);
      };
    }
    byId("save-encounter").onclick = () => save({ patient_id: patient.id, type, note: byId("note").value });
  },
};

async function save(encounter) {
  const headers = { "Content-Type": "application/json", "X-Fault": fault };
  const reply = fetch("/api/encounter", { method: "POST", headers, body: JSON.stringify(encounter) });
  const stored = reply.then((answer) => answer.ok).catch(() => false);
  if (fault === "optimistic" || (await stored)) {
    added.push(encounter);
    justSaved = true;
    location.hash = `patient/${encounter.patient_id}`;
  } else {
    byId("save-error").textContent = "The server did not confirm the save.";
  }
}

function draw() {
  let [name, id] = location.hash.slice(1).split("/");
  if (name === "patient") patient = referrals.find((one) => one.id === id);
  if (!Object.hasOwn(screens, name)) name = "login";
  if (!patient && name !== "login") name = "tasks";
  byId("app").replaceChildren(byId(`screen-${name}`).content.cloneNode(true));
  const banner = byId("patient-banner");
  if (banner) banner.textContent = `${patient.name} — MRN ${patient.id.toUpperCase()} — DOB ${patient.born}`;
  screens[name]();
}

addEventListener("hashchange", draw);
draw();
