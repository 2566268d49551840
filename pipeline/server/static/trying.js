// Answers for dropped photos and for the camera.

import { call, formOf } from "./api.js";
import { startCamera, stopCamera, takePicture } from "./camera.js";
import { acceptDrops, byId, chooseFiles, element, percent, reporting, thumbnail } from "./dom.js";

const video = byId("live-view").querySelector("video");
const LIVE_PAUSE_MS = 100;

const predict = (file) => call("POST", "predict?top_k=3", formOf(file));

function answerView(answer) {
  const task = answer.task ? [element("p", { className: "quiet" }, answer.task)] : [];
  if (answer.unknown) {
    const detail = element("p", { className: "quiet" }, `Like no class. The nearest is ${answer.top[0].label}.`);
    return [...task, element("p", { className: "label unknown" }, "Unknown"), detail];
  }
  const bars = answer.top.flatMap(({ label, confidence }) => [
    element("span", {}, label),
    element("progress", { value: confidence, ariaHidden: "true" }),
    element("output", {}, percent(confidence)),
  ]);
  return [...task, element("p", { className: "label" }, answer.label), element("div", { className: "ranked" }, ...bars)];
}

function whyButton(file, card) {
  const button = element("button", { ariaLabel: `Show why, for ${file.name}` }, "Show why");
  const photo = card.querySelector("img");
  let heatMap;
  button.onclick = reporting(async () => {
    if (button.ariaBusy) return;
    if (!heatMap) {
      button.ariaBusy = "true";
      button.textContent = "Drawing…";
      const drawn = await call("POST", "explain", formOf(file)).finally(() => (button.ariaBusy = null));
      heatMap = element("img", { src: drawn.picture, alt: `The bright parts speak for ${drawn.explained}` });
    }
    const showing = photo.isConnected;
    card.querySelector("img").replaceWith(showing ? heatMap : photo);
    button.textContent = showing ? "Show the photo" : "Show why";
  });
  return button;
}

async function answerFiles(files) {
  const cards = files.map((file) =>
    element("li", {}, thumbnail(file), element("p", { className: "quiet" }, file.name), element("p", {}, "Waiting…")),
  );
  byId("answers").prepend(...cards);
  for (const [index, file] of files.entries()) {
    const card = cards[index];
    try {
      card.lastChild.replaceWith(...(await predict(file)).flatMap(answerView), whyButton(file, card));
    } catch (error) {
      card.lastChild.replaceWith(element("p", { className: "error" }, error.message));
    }
  }
}

export function stopLive() {
  stopCamera(video);
  byId("live-view").hidden = true;
  byId("live").textContent = "Use the camera";
}

async function answerLive() {
  await startCamera(video);
  const stream = video.srcObject;
  byId("live-view").hidden = false;
  byId("live").textContent = "Stop the camera";
  try {
    while (video.srcObject === stream) {
      const answers = await predict(await takePicture(video));
      byId("live-answer").replaceChildren(...answers.flatMap(answerView));
      await new Promise((resolve) => setTimeout(resolve, LIVE_PAUSE_MS));
    }
  } catch (error) {
    stopLive();
    throw error;
  }
}

acceptDrops(byId("drop"), answerFiles);
byId("choose").onclick = () => chooseFiles(answerFiles);
byId("live").onclick = reporting(() => (video.srcObject ? stopLive() : answerLive()));
byId("keep-frame").onclick = reporting(async () => answerFiles([await takePicture(video)]));
