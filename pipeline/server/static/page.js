import { announceModel, call, onModel } from "./api.js";
import { byId, counted, reporting } from "./dom.js";
import { draftPhotos } from "./drafts.js";
import "./history.js";
import "./teaching.js";
import { stopLive } from "./trying.js";

const VIEWS = ["try", "teach", "history"];
const POLL_MS = 3000;
let version;

function showView() {
  const wanted = location.hash.slice(1);
  const usual = version === null ? "teach" : "try";
  const current = VIEWS.includes(wanted) ? wanted : usual;
  for (const view of VIEWS) {
    byId(`${view}-view`).hidden = view !== current;
    document.querySelector(`nav a[href="#${view}"]`).ariaCurrent = view === current ? "page" : null;
  }
  if (current !== "try") stopLive();
}

// Someone else may update the model while the page is open.
async function followModel() {
  if ((await call("GET", "healthz")).version !== version) await announceModel();
}

onModel((model) => {
  const isFirst = version === undefined;
  version = model.version;
  const classes = counted(model.classes.length, "class", "classes");
  byId("summary").textContent = version ? `${classes}, version ${version}` : "No model yet";
  document.body.classList.toggle("read-only", !model.allow_learning);
  if (isFirst) showView();
});

window.onhashchange = reporting(showView);
window.onbeforeunload = () => (draftPhotos().length ? true : undefined);
// A photo that misses its place must not replace the page.
window.ondragover = window.ondrop = (event) => event.preventDefault();

await reporting(announceModel)();
setInterval(() => followModel().catch(() => {}), POLL_MS);
