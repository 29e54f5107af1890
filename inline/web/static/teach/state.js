// What the teaching page's parts share. A part changes it through `update`, and the others hear of it.

export const state = {
  place: null, // the capture, its part, and whether it shows belt
  facts: null,
  colour: null, // red, green, blue and "is product" for each pixel
  band: null,
  scores: null, // a plane of levels for each principal component
  labels: null,
  sheet: { classes: [], undo: 0, redo: 0 },
  chosen: 0, // the number of the class that the brush paints
  selection: null,
  model: null,
  result: null, // the model's class for each pixel
  view: "colour",
  overlay: "labels",
};

const listeners = [];

export const on = (keys, listener) => listeners.push([keys, listener]);

export function update(changes) {
  Object.assign(state, changes);
  for (const [keys, listener] of listeners) if (keys.some((key) => key in changes)) listener();
}

/** Applies what a request brings, unless another capture has been opened meanwhile. */
export async function load(request) {
  const { place } = state;
  const changes = await request(place);
  if (state.place === place) update(changes);
}

export const pixelCount = () => state.facts.lines * state.facts.samples;
export const isProduct = (pixel) => state.colour[4 * pixel + 3];
export const plane = (component) => state.scores.subarray(component * pixelCount(), (component + 1) * pixelCount());
export const classNumbered = (number) => state.sheet.classes.find((one) => one.number === number);
