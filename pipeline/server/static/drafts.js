// Photos that are waiting to be learned, by class. They stay in the browser until they are checked.

import { onModel } from "./api.js";
import { startCamera, stopCamera, takePicture } from "./camera.js";
import { acceptDrops, byId, chooseFiles, closing, counted, element, reporting, thumbnail } from "./dom.js";

const SHOWN_THUMBNAILS = 12;
const RECORDING_PAUSE_MS = 400;
const drafts = new Map();

export const draftPhotos = () => [...drafts].flatMap(([label, draft]) => draft.files.map((file) => ({ label, file })));

function update() {
  byId("check").hidden = !draftPhotos().length;
  byId("saved").hidden = true;
}

export function clearDrafts() {
  drafts.clear();
  byId("drafts").replaceChildren();
  update();
}

async function record(name, add) {
  const dialog = byId("recorder");
  const video = dialog.querySelector("video");
  let taken = 0;
  let timer;
  const snap = async () => {
    add([await takePicture(video)]);
    byId("taken").value = counted(++taken, "picture");
  };
  const setRecording = (on) => {
    clearInterval(timer);
    if (on) timer = setInterval(snap, RECORDING_PAUSE_MS);
    byId("record").ariaPressed = String(on);
  };
  byId("recorder-title").textContent = `Pictures of ${name}`;
  byId("taken").value = "";
  byId("snap").onclick = snap;
  byId("record").onclick = () => setRecording(byId("record").ariaPressed !== "true");
  await startCamera(video);
  await closing(dialog);
  setRecording(false);
  stopCamera(video);
}

function createDraft(name) {
  const count = element("span", { className: "quiet grow" }, "Drop photos here");
  const strip = element("div", { className: "strip" });
  const draft = { files: [] };
  const add = (files) => {
    draft.files.push(...files);
    count.textContent = counted(draft.files.length, "new photo");
    strip.replaceChildren(...draft.files.slice(-SHOWN_THUMBNAILS).map(thumbnail));
    update();
  };
  const discard = () => {
    drafts.delete(name);
    draft.card.remove();
    update();
    byId("class-name").focus();
  };
  const button = (text, onclick) => element("button", { onclick, ariaLabel: `${text}: ${name}` }, text);
  const buttons = [
    button("Choose photos", () => chooseFiles(add)),
    button("Camera", reporting(() => record(name, add))),
    button("Discard", discard),
  ];
  const heading = element("div", { className: "row" }, element("span", { className: "label" }, name), count, ...buttons);
  draft.card = element("li", {}, heading, strip);
  acceptDrops(draft.card, add);
  return draft;
}

function openDraft(name) {
  if (!drafts.has(name)) {
    drafts.set(name, createDraft(name));
    byId("drafts").append(drafts.get(name).card);
  }
  drafts.get(name).card.querySelector("button").focus();
}

function knownRow(name, photos) {
  const more = element("button", { className: "learning-only", ariaLabel: `Add photos: ${name}` }, "Add photos");
  more.onclick = () => byId("teaching").disabled || openDraft(name);
  const count = element("span", { className: "quiet" }, photos ? counted(photos, "photo") : "from the base model");
  return element("li", { className: "row" }, element("span", { className: "grow" }, name), count, more);
}

byId("add-class").onsubmit = (event) => {
  event.preventDefault();
  const name = byId("class-name").value.trim();
  if (name) openDraft(name);
  event.target.reset();
};

onModel((model) => {
  byId("known-title").hidden = !model.classes.length;
  byId("known").replaceChildren(...model.classes.map((name) => knownRow(name, model.photos[name])));
  byId("known-classes").replaceChildren(...model.classes.map((value) => element("option", { value })));
  byId("teach-help").textContent = model.allow_learning
    ? "Name a class, new or known, and give it five photos or more. The model keeps no photo."
    : "To add classes here, start the server with --allow_learning.";
});
