// The spectrum and second derivative of the pixel under the pointer, beside those of one that was clicked.
import { get } from "../api.js";
import { $, fill, h, percent } from "../dom.js";
import { classNumbered, isProduct, on, state } from "./state.js";

const TITLES = { reflectance: "Reflectance", second_derivative: "Second derivative" };
const [LEFT, BOTTOM, TOP] = [4, 16, 16];
const pin = h("span.pin");
let pointed, kept, wanted, loading;

export async function pointAt(line, sample, keep = false) {
  if (!state.colour) return;
  const pixel = line * state.facts.samples + sample;
  const what = classNumbered(state.labels?.[pixel])?.name ?? (isProduct(pixel) ? "unlabelled" : "belt or glare");
  fill($("#pixel"), `${sample}, ${line + state.facts.first_line}: ${what}`);
  if (keep) {
    Object.assign(pin.style, { left: percent((sample + 0.5) / state.facts.samples, 3), top: percent((line + 0.5) / state.facts.lines, 3) });
    $("#sheet").append(pin);
    [kept, pointed] = [await get("teach/spectrum", { ...state.place, line, sample }), kept];
    return draw();
  }
  wanted = { ...state.place, line, sample };
  if (loading) return;
  loading = true;
  for (let asked; asked !== wanted; draw()) pointed = await get("teach/spectrum", (asked = wanted)).catch(() => null);
  loading = false;
}

function draw() {
  for (const [key, title] of Object.entries(TITLES)) {
    const canvas = $(`#${key}`);
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(context, { font: "11px system-ui, sans-serif", fillStyle: "#a3b1c4", lineJoin: "round" });
    const curves = [[kept?.[key], "#ffc24b"], [pointed?.[key], "#58a6ff"]].filter(([values]) => values?.length);
    if (!curves.length || !state.facts) {
      context.fillText(kept || pointed ? `${title}: too few bands` : `${title}: point at the picture`, LEFT, 11);
      continue;
    }
    const { bands, wavelengths_nm: nm } = state.facts;
    const all = curves.flatMap(([values]) => values);
    const [low, high] = [Math.min(0, ...all), Math.max(key === "reflectance" ? 1 : 1e-9, ...all)];
    const places = nm ?? Array.from({ length: bands }, (_, band) => band + 1);
    const x = (place) => LEFT + ((place - places[0]) / (places.at(-1) - places[0] || 1)) * (width - 2 * LEFT);
    const y = (value) => height - BOTTOM - ((value - low) / (high - low)) * (height - BOTTOM - TOP);
    context.fillText(`${title}, ${+low.toPrecision(2)} to ${+high.toPrecision(2)}`, LEFT, 11);
    const stroke = (points, strokeStyle, lineWidth) => {
      Object.assign(context, { strokeStyle, lineWidth }).beginPath();
      for (const point of points) context.lineTo(...point);
      context.stroke();
    };
    stroke([[LEFT, y(0)], [width - LEFT, y(0)]], "#324156", 1);
    const step = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((size) => (places.at(-1) - places[0]) / size < width / 50) ?? 1000;
    for (let place = Math.ceil(places[0] / step) * step; place <= places.at(-1); place += step) {
      const last = place + step > places.at(-1);
      const text = last && nm ? `${place} nm` : `${place}`;
      const size = context.measureText(text).width;
      stroke([[x(place), TOP], [x(place), height - BOTTOM]], "#253142", 1);
      context.fillText(text, Math.min(Math.max(x(place) - size / 2, 0), width - size), height - 3);
    }
    for (const [values, colour] of curves) {
      stroke(values.map((value, index) => [x(places[index + (bands - values.length) / 2]), y(value)]), colour, 1.5);
    }
  }
}

on(["place"], () => {
  pointed = kept = null;
  pin.remove();
  fill($("#pixel"));
  draw();
});
new ResizeObserver(draw).observe($("#reflectance"));
