// Builds pages from elements and text nodes, never from markup, so that whatever users have typed stays text.

export const $ = (selector) => document.querySelector(selector);

/** h("p.quiet.small", {title: "…"}, "text", child) */
export function h(name, ...content) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (content[0]?.constructor === Object) {
    const { style, ...properties } = content.shift();
    Object.assign(Object.assign(element, properties).style, style);
  }
  return fill(element, content);
}

export function fill(element, ...content) {
  element.replaceChildren(...content.flat(Infinity).filter((part) => part || part === 0));
  return element;
}

const shown = new WeakMap();

/** Rebuilds an element only when its data has changed, so that a finger on it keeps its place. */
export function refill(element, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(element) !== key) fill(element, build(data));
  shown.set(element, key);
}

export const count = (value) => (value == null ? "–" : Math.round(value).toLocaleString("en"));
export const percent = (share, digits = 1) => (Number.isFinite(share) ? `${(100 * share).toFixed(digits)}%` : "–");
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const swatch = (colour) => h("span.swatch", { style: { background: colour } });
export const field = (title, input) => h("label.field", title, input);
export const option = (value, text = value) => h("option", { value }, text);
export const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

export function when(seconds) {
  const date = new Date(seconds * 1000);
  const day = Date.now() - date > 20 * 3600e3 ? { day: "numeric", month: "short" } : {};
  return date.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}

export const table = (headings, rows) =>
  h("table", h("tr", headings.map((text) => h("th", text))), rows.map((row) => h("tr", row.map((cell) => h("td", cell)))));

/** Makes a row of buttons a choice of one. Gives a function that chooses. */
export function switcher(element, onChoice) {
  const choose = (value) => {
    for (const button of element.children) button.ariaPressed = button.value === value;
    onChoice(value);
  };
  element.onclick = ({ target }) => target.value && choose(target.value);
  return choose;
}

let toastTimer;

export function toast(text, failed = false) {
  const element = $("#toast") ?? document.body.appendChild(h("div", { id: "toast", popover: "auto", role: "status" }));
  fill(element, sentence(text)).className = failed ? "failed" : "";
  element.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.togglePopover(false), failed ? 15000 : 4000);
}

/** An event handler whose button is busy while it works, and whose failure is shown. */
export const action = (work) => async (event) => {
  const source = event?.currentTarget;
  if (source?.ariaBusy === "true") return;
  const problem = source?.closest("dialog")?.querySelector(":scope > .problem");
  if (source instanceof HTMLButtonElement) source.ariaBusy = true;
  if (problem) fill(problem);
  try {
    await work(event);
  } catch (error) {
    problem?.isConnected ? fill(problem, sentence(error.message)) : toast(error.message, true);
  } finally {
    if (source) source.ariaBusy = false;
  }
};

export const button = (name, text, work) => h(`button${name}`, { onclick: action(work) }, text);

/** Enter in a field presses the primary button. */
export function dialog(title, content, buttons = [], wide = false) {
  const close = button("", buttons.length ? "Cancel" : "Close", () => element.close());
  const parts = [h("h2", title), h("div.stack", content), h("p.problem", { role: "alert" }), h("footer.row", close, buttons)];
  const element = h(wide ? "dialog.wide" : "dialog", { ariaLabel: title, tabIndex: -1, onclose: () => element.remove() }, parts);
  element.onkeydown = (event) => {
    if (event.key !== "Enter" || !event.target.matches("input[type=text], input[type=password]")) return;
    event.preventDefault();
    element.querySelector("footer .primary")?.click();
  };
  document.body.append(element);
  element.showModal();
  if (!element.querySelector("[autofocus]")) element.focus();
  return element;
}
