// The line's cameras and classes, and the painting of label codes in their colours.
import { get } from "../api.js";
import { channels, h } from "../dom.js";

export const UNKNOWN = { name: "unknown", colour: "#ff2bd6", defect: true };
const RESERVED = ["belt", "unknown", "glare", "product"];

export const layout = { cameras: {}, outlets: {} };
let madeFor;

/** Fetched again when the recipe changes, until the line has filed it. */
export async function followRecipe(recipe) {
  const key = JSON.stringify(recipe ?? null);
  if (key === madeFor && (layout.settled || !recipe?.digest)) return;
  Object.assign(layout, await get("layout"));
  madeFor = key;
}

export const classesOf = (camera) => [...(layout.cameras[camera]?.classes ?? []), UNKNOWN];
export const colourOf = (name) => Object.keys(layout.cameras).flatMap(classesOf).find((one) => one.name === name)?.colour;
export const namesByCode = (camera) => [...RESERVED, ...(layout.cameras[camera]?.classes ?? []).map((one) => one.name)];

/** A grey picture of codes as a canvas, which shows only the classes given, and not a rim that grading ignores. */
export function painted(labels, names, classes) {
  const palette = new Uint8Array(256 * 4);
  for (const { name, colour } of classes) {
    if (names.includes(name)) palette.set([...channels(colour), 235], 4 * names.indexOf(name));
  }
  const canvas = h("canvas", { width: labels.width, height: labels.height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.drawImage(labels, 0, 0);
  const image = context.getImageData(0, 0, canvas.width, canvas.height);
  const [pixels, colours] = [image.data, palette].map((bytes) => new Uint32Array(bytes.buffer));
  const codes = new Uint8Array(pixels.length).map((_, at) => image.data[4 * at]);
  const around = [-1, 0, 1].flatMap((row) => [-1, 0, 1].map((column) => row * canvas.width + column));
  const onRim = (at) => around.some((step) => codes[at + step] === 0);
  for (let at = 0; at < pixels.length; at++) pixels[at] = colours[codes[at]] && !(layout.ignores_rim && onRim(at)) ? colours[codes[at]] : 0;
  context.putImageData(image, 0, 0);
  return canvas;
}
