// Text reaches the page only through `element`, so a class name is never read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const counted = (count, noun, plural = `${noun}s`) => `${count} ${count === 1 ? noun : plural}`;

export const percent = (fraction) => `${Math.round(100 * fraction)}%`;

export function thumbnail(file) {
  const image = element("img", { src: URL.createObjectURL(file), alt: file.name });
  image.onload = image.onerror = () => URL.revokeObjectURL(image.src);
  return image;
}

export function showProblem(text) {
  const box = byId("problem");
  box.textContent = text;
  box.hidden = !text;
  if (text) box.scrollIntoView({ block: "nearest" });
}

// Wraps an event handler, so that its failure is shown.
export function reporting(handler) {
  return async (...given) => {
    showProblem("");
    try {
      await handler(...given);
    } catch (error) {
      showProblem(error.message);
    }
  };
}

export function closing(dialog) {
  dialog.returnValue = "";
  if (!dialog.open) dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

export async function agrees(question, action) {
  byId("question").textContent = question;
  byId("agree").textContent = action;
  return (await closing(byId("ask"))) === "yes";
}

export function chooseFiles(receive) {
  const input = element("input", { type: "file", multiple: true, accept: "image/*,.heic,.heif,.tif,.tiff" });
  input.onchange = () => receive([...input.files]);
  input.click();
}

export function acceptDrops(zone, receive) {
  zone.ondragover = (event) => {
    event.preventDefault();
    zone.classList.add("over");
  };
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    receive([...event.dataTransfer.files]);
  };
}
