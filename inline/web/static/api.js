// Requests to the server, and signing in when it asks for that.
import { $, action, button, dialog, field, fill, h } from "./dom.js";

const LOOK_WITHIN_MS = 60_000;
let signingIn;

async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("the server is not answering");
  });
  if (response.ok) {
    return response.headers.get("content-type") === "application/json" ? response.json() : new Uint8Array(await response.arrayBuffer());
  }
  const { error } = await response.json().catch(() => ({ error: `the server failed (${response.status}); see its log` }));
  if (response.status === 401 && (await signIn(error))) return request(path, { ...options, signal: null });
  throw new Error(error);
}

export function get(path, query = {}, withinMs = LOOK_WITHIN_MS) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return request(`${path}?${new URLSearchParams(given)}`, { signal: AbortSignal.timeout(withinMs) });
}

export function post(path, content = {}) {
  const body = JSON.stringify(content);
  return request(path, { method: "POST", body, headers: { "content-type": "application/json" }, keepalive: body.length < 30_000 });
}

/** Does some work again and again, never twice at once, and not while the page is out of sight. */
export async function every(milliseconds, work, onFailure = () => {}) {
  for (;;) {
    if (!document.hidden) await work().catch(onFailure);
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}

export const bitmapOf = (base64) => createImageBitmap(new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]));

function signIn(why) {
  signingIn ??= new Promise((resolve) => {
    const name = h("input", { type: "text", maxLength: 60, autocomplete: "username", value: localStorage.signedAs ?? "" });
    const password = h("input", { type: "password", maxLength: 200, autocomplete: "current-password", autofocus: true });
    const enter = button(".primary", "Sign in", async () => {
      await post("session", { name: (localStorage.signedAs = name.value), password: password.value });
      box.close("in");
      await showSession();
    });
    const box = dialog("Sign in", [h("p", why), field("Your name, for the record of changes", name), field("Password", password)], [enter]);
    box.addEventListener("close", () => {
      signingIn = null;
      resolve(box.returnValue === "in");
    });
  });
  return signingIn;
}

export async function showSession() {
  const { locked, right, name } = await get("session");
  const element = $("#session");
  element.hidden = !locked || !right;
  fill(element, `${right === "look" ? "Looking only" : name || "Signed in"} · Sign out`);
  element.onclick = action(async () => {
    await post("session");
    location.reload();
  });
}
