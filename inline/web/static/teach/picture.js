// The recording, with labels, the model's result and the selection over it; and the tools that work on it.
import { get } from "../api.js";
import { $, action, channels, fill, h, swatch, switcher, toast } from "../dom.js";
import { edit, paint } from "./labelling.js";
import { select } from "./plot.js";
import { pointAt } from "./spectrum.js";
import { isProduct, load, on, pixelCount, plane, state, update } from "./state.js";
import { followStrokes, lasso, pointOn } from "./strokes.js";

const UNKNOWN = { number: 255, name: "unknown", colour: "#ff2bd6" };
const OPACITY = 180;
const DIMMED = 89;
const HINTS = {
  point: "Point at a pixel for its spectrum. Click to keep it for comparison, and to choose its class.",
  select: "Draw round an area to see where its pixels lie in the score plot.",
  brush: "Paint the chosen class. The brush leaves the belt alone.",
  erase: "Rub labels out. Unlabelled pixels are left out of training.",
};
const canvas = $("#picture");
const context = canvas.getContext("2d");
let image, nothing, tool, zoom = 1, drawing = false;

const resultClasses = () => [...(state.model?.classes ?? []).map((one, index) => ({ ...one, number: index + 1 })), UNKNOWN];

/** For red, green and blue: the array to read, and its step and offset. */
function sources() {
  if (state.view === "band" && state.band) return [0, 1, 2].map(() => [state.band, 1, 0]);
  if (state.view === "scores" && state.scores) return [0, 1, 2].map((component) => [plane(component), 1, 0]);
  return [0, 1, 2].map((channel) => [state.colour, 4, channel]);
}

/** One channel. Whole numbers, in 256ths, keep it quick. */
function blend(data, channel, values, step, offset, numbers, tints, selection, brightness) {
  for (let pixel = 0; pixel < numbers.length; pixel++) {
    const level = values[pixel * step + offset];
    const tinted = numbers[pixel] ? ((256 - OPACITY) * level + tints[numbers[pixel]]) >> 8 : level;
    data[4 * pixel + channel] = selection[pixel] ? ((3 * level) >> 2) + 90 : (brightness * tinted) >> 8;
  }
}

function draw() {
  drawing = false;
  if (!state.colour) return;
  const { selection, overlay } = state;
  const numbers = overlay === "labels" ? state.labels : overlay === "model" ? state.result : null;
  const classes = overlay === "model" ? resultClasses() : state.sheet.classes;
  sources().forEach(([values, step, offset], channel) => {
    const tints = new Int32Array(256);
    for (const { number, colour } of classes) tints[number] = OPACITY * channels(colour)[channel];
    blend(image.data, channel, values, step, offset, numbers ?? nothing, tints, selection ?? nothing, selection ? DIMMED : 256);
  });
  context.putImageData(image, 0, 0);
}

function redraw() {
  if (!drawing) requestAnimationFrame(draw);
  drawing = true;
}

function setZoom(wanted) {
  const viewport = $("#viewport");
  const ratio = Math.min(Math.max(wanted, 0.25), 32) / zoom;
  const [left, top] = [viewport.scrollLeft + viewport.clientWidth / 2, viewport.scrollTop + viewport.clientHeight / 2];
  $("#sheet").style.width = `${100 * (zoom *= ratio)}%`;
  viewport.scrollTo(left * ratio - viewport.clientWidth / 2, top * ratio - viewport.clientHeight / 2);
}

/** To the line with the most selected pixels, unless that is in view. */
export function scrollToSelection() {
  if (!state.selection) return;
  const [viewport, counts] = [$("#viewport"), new Uint32Array(canvas.height)];
  state.selection.forEach((selected, pixel) => (counts[Math.floor(pixel / canvas.width)] += selected));
  const fullest = counts.reduce((best, value, line) => (value > counts[best] ? line : best), 0);
  const y = (fullest / canvas.height) * canvas.clientHeight - viewport.scrollTop;
  if (y < 0 || y > viewport.clientHeight) viewport.scrollTop += y - viewport.clientHeight / 2;
}

function brush(number) {
  const [mask, radius] = [new Uint8Array(pixelCount()), $("#size").valueAsNumber / 2];
  const dab = (x, y) => {
    for (let row = Math.max(Math.ceil(y - radius), 0); row <= Math.min(y + radius, canvas.height - 1); row++) {
      const reach = Math.sqrt(radius ** 2 - (row - y) ** 2);
      for (let column = Math.max(Math.ceil(x - reach), 0); column <= Math.min(x + reach, canvas.width - 1); column++) {
        const pixel = row * canvas.width + column;
        if (!number || isProduct(pixel)) [mask[pixel], state.labels[pixel]] = [1, number];
      }
    }
  };
  let last;
  return {
    move([x, y]) {
      const [fromX, fromY] = last ?? [x, y];
      const steps = Math.ceil(Math.hypot(x - fromX, y - fromY)) || 1;
      for (let step = 1; step <= steps; step++) dab(Math.floor(fromX + ((x - fromX) * step) / steps), Math.floor(fromY + ((y - fromY) * step) / steps));
      last = [x, y];
      redraw();
    },
    end: () => paint(mask, number),
  };
}

function beginStroke() {
  if (tool === "point" || !state.labels) return null;
  if (tool === "select") return lasso(canvas, select);
  if (tool === "brush" && !state.chosen) return toast("Choose a class to paint with, or add one.", true);
  if (state.overlay !== "labels") showOverlay("labels");
  return brush(tool === "brush" ? state.chosen : 0);
}

function pixelUnder(event) {
  const [x, y] = pointOn(canvas, event).map(Math.floor);
  return [Math.min(Math.max(y, 0), canvas.height - 1), Math.min(Math.max(x, 0), canvas.width - 1)];
}

let bandLoading = false;

async function showBand() {
  const [band, nm] = [$("#band").valueAsNumber, state.facts?.wavelengths_nm];
  fill($("#band-choice output"), nm ? `${Math.round(nm[band])} nm` : `band ${band + 1}`);
  if (bandLoading || state.view !== "band" || !state.facts) return;
  bandLoading = true;
  await load(async (place) => ({ band: await get("teach/band", { ...place, band }) })).finally(() => (bandLoading = false));
  if (band !== $("#band").valueAsNumber) await showBand();
}

export const showOverlay = switcher($("#overlay"), (overlay) => update({ overlay }));

on(["colour"], () => {
  $("#sheet").hidden = !state.colour;
  if (!state.colour) return;
  [canvas.width, canvas.height] = [state.facts.samples, state.facts.lines];
  image = context.createImageData(canvas.width, canvas.height);
  image.data.fill(255);
  nothing = new Uint8Array(pixelCount());
  $("#band").max = state.facts.bands - 1;
  setZoom(1);
  $("#viewport").scrollTo(0, 0);
});
on(["colour", "view"], action(showBand));
on(["colour", "band", "scores", "labels", "sheet", "selection", "result", "view", "overlay"], redraw);
on(["overlay", "model", "view"], () => {
  $("#overlay [value=model]").disabled = !state.model;
  $("#band-choice").hidden = state.view !== "band";
  fill(
    $("#legend"),
    state.view === "scores" && h("span", "Red, green and blue are principal components 1, 2 and 3."),
    state.overlay === "model" && resultClasses().map(({ name, colour }) => h("span", swatch(colour), name)),
  );
});
on(["sheet"], () => ["undo", "redo"].forEach((name) => ($(`#${name}`).disabled = !state.sheet[name])));

switcher($("#view"), (view) => update({ view }))("colour");
switcher($("#tool"), (value) => {
  canvas.classList.toggle("drawing", (tool = value) !== "point");
  $("#size").disabled = tool === "point" || tool === "select";
  fill($("#hint"), HINTS[tool]);
})("point");
followStrokes(canvas, beginStroke);
canvas.addEventListener("pointermove", (event) => pointAt(...pixelUnder(event)));
canvas.onclick = (event) => {
  if (tool !== "point") return;
  const [line, sample] = pixelUnder(event);
  pointAt(line, sample, true);
  update({ chosen: state.labels?.[line * canvas.width + sample] || state.chosen });
};
$("#band").oninput = action(showBand);
$("#larger").onclick = () => setZoom(zoom * 1.5);
$("#smaller").onclick = () => setZoom(zoom / 1.5);
for (const name of ["undo", "redo"]) $(`#${name}`).onclick = () => edit(name).catch((error) => toast(error.message, true));
addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || event.target.matches("input[type=text]") || $("dialog[open]")) return;
  const name = { z: event.shiftKey ? "redo" : "undo", y: "redo" }[event.key.toLowerCase()];
  if (name) $(`#${name}`).click();
});
