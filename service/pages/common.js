"use strict";
// Text from files and from the autopilot only ever goes into textContent.

const COLOURS = { vehicle: "#0068b2", wanted: "#242c38", target: "#e07b00", belief: "#d6336c", landmark: "#8a4fb0", found: "#00c070" };

const byId = (id) => document.getElementById(id);
const fixed = (value, digits, unit = "") => (Number.isFinite(value) ? value.toFixed(digits) + unit : "–");
const point = (values) => (values ? values.map((each) => fixed(each, 2)).join(", ") + " m" : "–");

function element(tag, content, className = "") {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...[content].flat());
  return made;
}

function showFacts(list, facts) {
  const items = Object.entries(facts).map(([name, value]) => [element("dt", name), element("dd", String(value))]);
  list.replaceChildren(...items.map((item) => element("div", item)));
}

function row(cells, className) {
  return element("tr", cells.map((text) => element("td", text)), className);
}

// Sizes a canvas to its box on this screen, and returns a context in CSS pixels.
function surface(canvas, heightPx) {
  canvas.style.height = `${heightPx}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = heightPx * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.lineJoin = "round";
  return context;
}

function stroke(context, points, colour, widthPx, closed = false) {
  context.beginPath();
  points.forEach(([x, y]) => context.lineTo(x, y));
  if (closed) context.closePath();
  Object.assign(context, { strokeStyle: colour, lineWidth: widthPx });
  context.stroke();
}
