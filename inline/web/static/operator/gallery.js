// Pictures of the latest pieces, each with the reason for its verdict.
import { bitmapOf, every, get } from "../api.js";
import { $, count, dialog, fill, h, sentence, swatch, switcher, table, when } from "../dom.js";
import { classesOf, colourOf, painted } from "./legend.js";

const gallery = $("#gallery");
let kind, cards = new Map();

/** Turned as the live belt is. */
function drawing(name, colours, overlay) {
  const canvas = h(name, { width: colours.height, height: colours.width });
  const context = canvas.getContext("2d");
  context.setTransform(0, 1, -1, 0, canvas.width, 0);
  for (const picture of overlay ? [colours, overlay] : [colours]) context.drawImage(picture, 0, 0);
  return canvas;
}

async function cardOf({ id, time, camera, classes, verdict: { piece, grade, outlet, limit, reason } }) {
  const images = await get("picture", { id });
  const [colours, labels] = await Promise.all([images.colours, images.labels].map(bitmapOf));
  const overlay = painted(labels, classes, classesOf(camera).filter((one) => one.defect));
  const size = `${count(piece.length_mm)} × ${count(piece.width_mm)} mm`;
  const enlarge = () => {
    const areas = Object.entries(piece.classes_mm2).map(([name, area]) => [[swatch(colourOf(name)), name], `${count(area)} mm²`]);
    dialog(sentence(reason ?? "within every limit"), [
      h("p.quiet", `${size}, ${count(piece.across_mm)} mm across the belt, at ${when(time)}. Grade: ${grade}. Outlet: ${outlet}.`),
      h("div.halves", drawing("canvas.enlarged", colours), drawing("canvas.enlarged", colours, overlay)),
      table(["Class", "Area"], areas),
    ], [], true);
  };
  const detail = reason?.startsWith(`${limit}: `) ? reason.slice(limit.length + 2).replace(/^a spot of /, "") : (reason ?? size);
  const caption = h("span", h("b.cut", limit ?? grade), h("span.cut.quiet", detail));
  return h("button.piece", { title: reason ?? "", onclick: enlarge }, drawing("canvas", colours, overlay), caption);
}

async function update() {
  const asked = kind;
  const pictures = await get("pictures", { kind, most: Math.max(Math.floor((gallery.clientWidth + 8) / 146), 4) });
  const fresh = await Promise.all(pictures.map(async (one) => [one.id, cards.get(one.id) ?? (await cardOf(one))]));
  if (asked !== kind || gallery.matches(":active")) return;
  cards = new Map(fresh);
  fill(gallery, cards.size ? [...cards.values()] : h("p.empty", "No pictures yet."));
}

export function showGallery() {
  switcher($("#kind"), (value) => {
    if (kind) queueMicrotask(update);
    kind = value;
  })("ejected");
  every(2000, update);
}
