// Checking the waiting photos, reviewing the doubtful ones, and saving.

import { announceModel, call } from "./api.js";
import { agrees, byId, counted, element, percent, reporting, thumbnail } from "./dom.js";
import { clearDrafts, draftPhotos } from "./drafts.js";

const POLL_MS = 400;
const MOST_SUSPECTS = 48;
const LEAVE_OUT = "";
const STEPS = { Reading: "Reading the photos", Features: "Looking at the photos" };

let photos = [];
let force = false;

async function showProgress() {
  const { step, done, total } = await call("GET", "progress");
  if (!total) return;
  byId("progress").firstChild.textContent = STEPS[step] ?? "Working";
  byId("bar").value = done / total;
}

async function send(query) {
  const form = new FormData();
  for (const { label, file } of photos.filter((photo) => photo.label !== LEAVE_OUT)) {
    form.append("label", label);
    form.append("files", file);
  }
  byId("progress").firstChild.textContent = "Sending the photos";
  byId("bar").removeAttribute("value");
  byId("progress").hidden = false;
  const timer = setInterval(() => showProgress().catch(() => {}), POLL_MS);
  try {
    return await call("POST", `learn?${new URLSearchParams({ ...query, force })}`, form);
  } finally {
    clearInterval(timer);
    byId("progress").hidden = true;
  }
}

// Resolves to null if the photos look like another class and the user would rather check them.
async function learn(query) {
  try {
    return await send(query);
  } catch (error) {
    if (error.status !== 409) throw error;
    force = await agrees(error.message.replace(/ If they are, pass --force\.$/, ""), "They are right, go on");
    return force ? send(query) : null;
  }
}

function findings(result) {
  const cells = (tag, ...texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));
  const rows = Object.entries(result.photos).map(([name, count]) => {
    const accuracy = result.held_out[name];
    return cells("td", name, String(count), accuracy === null ? "too alike to tell" : percent(accuracy));
  });
  const table = rows.length ? [element("table", {}, cells("th", "Class", "Photos", "Right when held out"), ...rows)] : [];
  const confusions = result.confusions.map((each) => `${percent(each.share)} of ${each.label} is taken for ${each.taken_for}.`);
  const warnings = [...confusions, ...result.notices].map((text) => element("p", { className: "warning" }, text));
  let verdict = "No photo looks mislabelled.";
  if (!rows.length) verdict = "There is nothing new to save.";
  if (result.suspects.length) verdict = "These photos look like another class. The likeliest mistake is first.";
  return [...table, ...warnings, element("p", {}, verdict)];
}

function suspectCard(suspect) {
  const photo = photos[suspect.index];
  const choice = element(
    "select",
    { ariaLabel: `What to do with ${photo.file.name}` },
    element("option", { value: photo.label }, `Keep in ${suspect.label}`),
    element("option", { value: suspect.likely }, `Move to ${suspect.likely}`),
    element("option", { value: LEAVE_OUT }, "Leave out"),
  );
  choice.onchange = () => (photo.label = choice.value);
  // A class takes no fewer than five photos at once, so a photo can move only to one that is getting others.
  choice.options[1].disabled = !photos.some((other) => other.label === suspect.likely);
  const name = element("p", { className: "quiet" }, photo.file.name);
  return element("li", {}, thumbnail(photo.file), name, element("p", {}, `Looks like ${suspect.likely}`), choice);
}

function closeReview() {
  byId("review").hidden = true;
  byId("teaching").disabled = false;
}

byId("check").onclick = reporting(async () => {
  photos = draftPhotos();
  force = false;
  byId("teaching").disabled = true;
  const result = await learn({ dry_run: true }).catch((error) => {
    closeReview();
    throw error;
  });
  if (!result) return closeReview();
  byId("findings").replaceChildren(...findings(result));
  byId("suspects").replaceChildren(...result.suspects.slice(0, MOST_SUSPECTS).map(suspectCard));
  byId("save").disabled = !Object.keys(result.photos).length;
  byId("review").hidden = false;
  byId("review").focus();
});

byId("back").onclick = () => {
  closeReview();
  byId("check").focus();
};

byId("review").onsubmit = reporting(async (event) => {
  event.preventDefault();
  byId("save").disabled = true;
  const result = await learn({ note: byId("note").value }).finally(() => (byId("save").disabled = false));
  if (!result) return;
  closeReview();
  clearDrafts();
  byId("note").value = "";
  const learned = Object.values(result.photos).reduce((sum, count) => sum + count, 0);
  byId("saved").textContent = [`Learned ${counted(learned, "photo")}.`, ...result.notices].join("\n");
  byId("saved").hidden = false;
  byId("saved").focus();
  await announceModel();
});
