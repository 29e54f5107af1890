// The score plot of multivariate image analysis. A selection is a set of pixels, shown both here and in the picture.
import { get } from "../api.js";
import { $, action, count, fill, option, percent } from "../dom.js";
import { paint } from "./labelling.js";
import { classNumbered, isProduct, load, on, pixelCount, plane, state, update } from "./state.js";
import { followStrokes, lasso } from "./strokes.js";

const SIDE = 256;
const SHADES = [[70, 95, 190], [40, 170, 170], [250, 235, 90]]; // from one pixel to the densest
const canvas = $("#plot");
const axes = [$("#across"), $("#upward")];
let product = []; // the pixels that are plotted
let cells = null; // where each pixel lies in the plot

export async function fetchScores(place) {
  const query = { ...place, shape_only: $("#shape").checked };
  const [scores, shares] = await Promise.all([get("teach/scores", query), get("teach/variances", query)]);
  axes.forEach((axis, usual) => {
    const chosen = axis.value || usual;
    fill(axis, shares.map((share, index) => option(index, `PC${index + 1} ${percent(share, share > 0.1 ? 0 : 1)}`))).value = chosen;
  });
  return { scores };
}

export function select(isInside, adding = false) {
  const before = adding && state.selection;
  const selection = before ? before.slice() : new Uint8Array(pixelCount());
  for (const pixel of product) if (isInside(pixel)) selection[pixel] = 1;
  update({ selection: selection.includes(1) ? selection : null });
}

function place() {
  cells = null;
  if (!state.scores) return;
  const [across, upward] = axes.map((axis) => plane(Number(axis.value)));
  cells = new Uint16Array(pixelCount()).map((_, pixel) => (SIDE - 1 - upward[pixel]) * SIDE + across[pixel]);
}

function draw() {
  const [density, lit] = [new Uint32Array(SIDE * SIDE), new Uint8Array(SIDE * SIDE)];
  const { selection } = state;
  let [densest, selected] = [1, 0];
  for (const pixel of cells ? product : []) {
    densest = Math.max(densest, ++density[cells[pixel]]);
    if (selection?.[pixel]) selected += lit[cells[pixel]] = 1;
  }
  const image = new ImageData(SIDE, SIDE);
  for (let cell = 0; cell < density.length; cell++) {
    image.data[4 * cell + 3] = 255;
    if (!density[cell]) continue;
    const along = (1.999 * Math.log(density[cell])) / Math.log(densest + 1);
    const [from, to] = [SHADES[Math.floor(along)], SHADES[Math.floor(along) + 1]];
    for (let channel = 0; channel < 3; channel++) {
      const level = from[channel] + (to[channel] - from[channel]) * (along % 1);
      image.data[4 * cell + channel] = lit[cell] ? 255 : selection ? level / 2 : level;
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  const advice = "Pixels with like spectra lie together here. Draw round a cluster to light it up in the picture.";
  fill($("#selected"), selection ? `${count(selected)} pixels selected. Hold Shift to add more.` : advice);
}

on(["colour"], () => {
  product = [];
  for (let pixel = 0; state.colour && pixel < pixelCount(); pixel++) if (isProduct(pixel)) product.push(pixel);
});
on(["scores"], place);
on(["scores", "selection"], draw);
on(["selection", "chosen", "sheet"], () => {
  const chosen = classNumbered(state.chosen);
  fill($("#assign"), chosen ? `Label as ${chosen.name}` : "Choose a class first").disabled = !chosen || !state.selection;
  $("#deselect").disabled = !state.selection;
});
for (const axis of axes) axis.onchange = () => update({ scores: state.scores });
followStrokes(canvas, () => cells && lasso(canvas, (isInside, adding) => select((pixel) => isInside(cells[pixel]), adding)));
$("#shape").onchange = action(() => state.facts && load(fetchScores));
$("#deselect").onclick = () => update({ selection: null });
$("#assign").onclick = () => {
  paint(state.selection, state.chosen);
  update({ selection: null });
};
