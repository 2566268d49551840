import { byId, closing } from "./dom.js";

export async function call(method, path, body) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { method, body, headers }).catch(() => {
    throw new Error("The server does not answer, or the upload was too large for it.");
  });
  if (response.status === 401) {
    await closing(byId("sign-in"));
    sessionStorage.setItem("token", byId("token").value.replace(/[^ -~]/g, "").trim());
    return call(method, path, body);
  }
  const content = await response.json().catch(() => ({}));
  if (!response.ok) {
    const message = typeof content.detail === "string" ? content.detail : `The server answered ${response.status}.`;
    throw Object.assign(new Error(message), { status: response.status });
  }
  return content;
}

export function formOf(file) {
  const form = new FormData();
  form.append("files", file);
  return form;
}

// Tells each part of the page what the model now is.
export async function announceModel() {
  document.dispatchEvent(new CustomEvent("model", { detail: await call("GET", "model") }));
}

export const onModel = (listener) => document.addEventListener("model", (event) => listener(event.detail));
