// The model's updates, newest first, and undoing one.

import { announceModel, call, onModel } from "./api.js";
import { agrees, byId, counted, element, reporting } from "./dom.js";

const NAMED_CLASSES = 6;

function describe(update) {
  const parts = Object.entries(update.photos).map(([name, count]) => `${counted(count, "photo")} of ${name}`);
  const others = parts.length - NAMED_CLASSES;
  const named = parts.slice(0, NAMED_CLASSES).join(", ");
  return others > 0 ? `${named}, and ${counted(others, "more class", "more classes")}` : named;
}

function undoButton(update) {
  const button = element("button", { className: "danger learning-only", ariaLabel: `Undo ${describe(update)}` }, "Undo");
  button.onclick = reporting(async () => {
    if (!(await agrees(`This erases ${describe(update)} from the model. It cannot be brought back.`, "Erase"))) return;
    button.disabled = true;
    await call("POST", `undo/${encodeURIComponent(update.id)}`).finally(() => (button.disabled = false));
    await announceModel();
  });
  return button;
}

function updateRow(update) {
  const details = [new Date(update.date).toLocaleString(), update.id, update.note].filter(Boolean).join(" · ");
  const text = element("div", { className: "grow" }, describe(update), element("div", { className: "quiet" }, details));
  return element("li", { className: "row" }, text, ...(update.can_undo ? [undoButton(update)] : []));
}

onModel(async () => {
  const rows = (await call("GET", "history")).reverse().map(updateRow);
  byId("updates").replaceChildren(...(rows.length ? rows : [element("li", {}, "No photo has been learned yet.")]));
});
