"use strict";
const plot = document.getElementById("plot");
const ring = document.getElementById("ring");
const preview = document.getElementById("preview");
const buttons = [...document.querySelectorAll("#map button")];
const clouds = [...plot.querySelectorAll("g")];
const points = JSON.parse(document.getElementById("points").textContent).flatMap((cloud, set) =>
  cloud.map(([x, y, frame, url]) => ({ x, y, frame, url, set })),
);
const WHOLE = plot.getAttribute("viewBox");
const ZOOMED_SIDE = 200;
let visible = points;
let current;

function show(point) {
  current = point;
  ring.setAttribute("cx", point.x);
  ring.setAttribute("cy", point.y);
  const image = preview.querySelector("img");
  image.hidden = !point.url;
  if (point.url) image.src = point.url;
  preview.querySelector("b").textContent = buttons[point.set].textContent;
  preview.querySelector("span").textContent = point.frame;
}

function place(event) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM().inverse());
}

function showNearest(event) {
  const { x, y } = place(event);
  // Marks with a picture attract the pointer from a little further away.
  const cost = (point) => Math.hypot(point.x - x, point.y - y) + (point.url ? 0 : 6);
  show(visible.reduce((best, point) => (cost(point) < cost(best) ? point : best)));
}

function singleOut(chosen) {
  const wasAlone = chosen.ariaPressed === "true";
  const shown = (set) => wasAlone || buttons[set] === chosen;
  buttons.forEach((button, set) => {
    button.ariaPressed = String(button === chosen && !wasAlone);
    clouds[set].classList.toggle("muted", !shown(set));
  });
  visible = points.filter((point) => shown(point.set));
  show(visible.find((point) => point.url) ?? visible[0]);
}

plot.addEventListener("pointermove", showNearest);
plot.addEventListener("pointerdown", showNearest);
plot.addEventListener("dblclick", (event) => {
  const { x, y } = place(event);
  const near = [x - ZOOMED_SIDE / 2, y - ZOOMED_SIDE / 2, ZOOMED_SIDE, ZOOMED_SIDE].join(" ");
  plot.setAttribute("viewBox", plot.classList.toggle("zoomed") ? near : WHOLE);
});
plot.addEventListener("keydown", (event) => {
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (step) show(visible.at((visible.indexOf(current) + step) % visible.length));
});
buttons.forEach((button) => button.addEventListener("click", () => singleOut(button)));
show(points.findLast((point) => point.url) ?? points[0]);
