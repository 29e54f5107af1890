// Strokes of a mouse, pen or finger on a canvas, in the canvas's own pixels.
import { h } from "../dom.js";

const SVG = "http://www.w3.org/2000/svg";
const TAP_RADIUS = 4;

export function pointOn(canvas, { clientX, clientY }) {
  const box = canvas.getBoundingClientRect();
  return [((clientX - box.left) / box.width) * canvas.width, ((clientY - box.top) / box.height) * canvas.height];
}

/** `begin` gives {move, end} for a stroke that it wants. */
export function followStrokes(canvas, begin) {
  canvas.addEventListener("pointerdown", (down) => {
    const stroke = down.isPrimary && down.button === 0 && begin();
    if (!stroke) return;
    const over = new AbortController();
    const listen = (name, listener) => canvas.addEventListener(name, (event) => event.isPrimary && listener(event), { signal: over.signal });
    canvas.setPointerCapture(down.pointerId);
    stroke.move(pointOn(canvas, down));
    listen("pointermove", (event) => stroke.move(pointOn(canvas, event)));
    for (const name of ["pointerup", "pointercancel"]) {
      listen(name, (event) => {
        over.abort();
        stroke.end(event);
      });
    }
  });
}

/** A stroke that rings an area; a tap takes a small disc. `done` is given a test of whether a pixel is inside. */
export function lasso(canvas, done) {
  const [svg, outline] = ["svg", "polygon"].map((name) => document.createElementNS(SVG, name));
  const points = [];
  svg.setAttribute("viewBox", `0 0 ${canvas.width} ${canvas.height}`);
  svg.classList.add("lasso");
  svg.append(outline);
  canvas.after(svg);
  return {
    move(point) {
      points.push(point);
      outline.setAttribute("points", points.join(" "));
    },
    end(event) {
      svg.remove();
      const context = h("canvas", { width: canvas.width, height: canvas.height }).getContext("2d", { willReadFrequently: true });
      const [x, y] = points[0];
      if (points.every((point) => Math.hypot(point[0] - x, point[1] - y) < TAP_RADIUS)) context.arc(x, y, TAP_RADIUS, 0, 2 * Math.PI);
      else for (const point of points) context.lineTo(...point);
      context.fill();
      const { data } = context.getImageData(0, 0, canvas.width, canvas.height);
      done((pixel) => data[4 * pixel + 3] > 127, event.shiftKey);
    },
  };
}
