// The belt, running from the camera on the left past the nozzles, with classes and air drawn over it.
import { bitmapOf, every, get } from "../api.js";
import { $, fill, h, option, refill, swatch, switcher } from "../dom.js";
import { classesOf, layout, namesByCode, painted } from "./legend.js";

const ASK_EVERY_MS = 120;
const CATCH_UP_MS = 300; // the picture closes on the newest line at this pace, which smooths its arrival
const FRAME_MS = 30;
const STILL_MS = 2000;
const [AIR, UNFIRED] = ["#4be3ff", "#ff6b5e"];

const canvas = $("#belt");
const context = canvas.getContext("2d");
const cameraChoice = $("#camera");
let view = { strips: [], air: [] };
let overlay, frozen, shownMm, drawnAt = 0, drawn, newsAt = 0;

const shownClasses = () => classesOf(cameraChoice.value).filter((one) => overlay === "all" || (overlay === "defects" && one.defect));
const outletsMm = () => Object.values(layout.outlets).map((one) => one.distance_mm - layout.cameras[cameraChoice.value].offset_mm);

/** The whole width fits, and so do the nearest nozzles with some belt beyond them. */
function pixelsPerMm() {
  const [from, to] = view.across_mm ?? [0, 300];
  return Math.min(canvas.height / (to - from), canvas.width / (1.5 * Math.max(Math.min(...outletsMm()), 1)));
}

async function fetchNews() {
  const cameras = Object.keys(layout.cameras);
  refill(cameraChoice, cameras, () => cameras.map((name) => option(name)));
  cameraChoice.hidden = cameras.length < 2;
  const legend = [...shownClasses(), ...(overlay === "none" ? [] : [{ name: "air", colour: AIR }])];
  refill($("#legend"), legend, () => legend.map(({ name, colour }) => h("span", swatch(colour), name)));
  if (frozen || !cameras.length) return;

  const camera = cameraChoice.value;
  const lengthMm = 1.6 * canvas.width / pixelsPerMm();
  const since = view.camera === camera ? { run: view.run, after_mm: view.to_mm, after_shot: view.last_shot } : {};
  const news = await get("belt", { camera, length_mm: lengthMm, ...since }, 5000);
  if (!news) return;
  const [colours, labels] = news.colours ? await Promise.all([news.colours, news.labels].map(bitmapOf)) : [];
  if (frozen) return;
  const kept = news.afresh ? { strips: [], air: [] } : view;
  const isNear = (endMm) => endMm > news.to_mm - lengthMm;
  const strip = colours ? [{ colours, labels, names: namesByCode(camera), fromMm: news.from_mm, toMm: news.to_mm }] : [];
  for (const old of view.strips.filter((one) => news.afresh || !isNear(one.toMm))) [old.colours, old.labels].forEach((one) => one.close());
  view = {
    ...news,
    camera,
    strips: [...kept.strips.filter((one) => isNear(one.toMm)), ...strip],
    air: [...kept.air.filter((one) => isNear(one.along_mm[1])), ...news.air],
  };
  shownMm = news.afresh ? news.to_mm : Math.max(shownMm, news.to_mm - lengthMm / 3);
  if (colours) newsAt = performance.now();
}

function frame(now) {
  requestAnimationFrame(frame);
  if (now - drawnAt < FRAME_MS) return;
  const note = frozen ? "Frozen: this is not the belt now" : now - newsAt > STILL_MS ? "No new lines from the camera" : "";
  refill($("#belt-note"), note, () => note);
  if (!frozen && view.camera) shownMm += (view.to_mm - shownMm) * Math.min((now - drawnAt) / CATCH_UP_MS, 1);
  drawnAt = now;
  const key = [Math.round(4 * shownMm), overlay, canvas.width, canvas.height, view.last_shot, view.camera].join();
  if (view.camera && key !== drawn) draw();
  drawn = key;
}

function draw() {
  const scale = pixelsPerMm();
  const [nearMm, farMm] = view.across_mm;
  const top = (canvas.height - (farMm - nearMm) * scale) / 2;
  const x = (alongMm) => Math.round((shownMm - alongMm) * scale);
  const y = (acrossMm) => top + (acrossMm - nearMm) * scale;
  context.reset();
  context.setTransform(0, 1, -1, 0, 0, 0); // a strip's rows go along the belt, and later rows lie further left
  const classes = shownClasses();
  for (const strip of view.strips) {
    if (strip.paintedAs !== overlay) [strip.paint, strip.paintedAs] = [painted(strip.labels, strip.names, classes), overlay];
    for (const picture of [strip.colours, strip.paint]) {
      context.drawImage(picture, top, -x(strip.fromMm), (farMm - nearMm) * scale, x(strip.fromMm) - x(strip.toMm));
    }
  }
  context.resetTransform();
  context.lineWidth = 1.5 * devicePixelRatio;
  for (const { along_mm: [from, to], across_mm: [near, far], distance_mm: nozzlesMm, fired } of overlay === "none" ? [] : view.air) {
    if (shownMm - from < nozzlesMm - layout.cameras[view.camera].offset_mm) continue; // the picture trails the belt a little
    const box = [x(to), y(near), x(from) - x(to), y(far) - y(near)];
    context.strokeStyle = fired ? AIR : UNFIRED;
    context.fillStyle = `${context.strokeStyle}33`;
    context.fillRect(...box);
    context.strokeRect(...box);
  }
  context.font = `${12 * devicePixelRatio}px system-ui, sans-serif`;
  mark(0, "camera  →");
  Object.keys(layout.outlets).forEach((name, index) => mark(outletsMm()[index] * scale, `${name} nozzles`));
}

function mark(left, text) {
  const unit = devicePixelRatio;
  context.fillStyle = "#000b";
  context.fillRect(left, 0, context.measureText(text).width + 14 * unit, 20 * unit);
  context.fillStyle = "#fffd";
  context.fillRect(left, 0, unit, canvas.height);
  context.fillText(text, left + 7 * unit, 14 * unit);
}

export function showBelt() {
  new ResizeObserver(() => {
    [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((size) => size * devicePixelRatio);
    drawn = null;
  }).observe(canvas);
  switcher($("#overlay"), (value) => (overlay = value))("defects");
  $("#freeze").onclick = canvas.onclick = () => fill($("#freeze"), (frozen = !frozen) ? "Go live" : "Freeze");
  every(ASK_EVERY_MS, fetchNews);
  requestAnimationFrame(frame);
}
