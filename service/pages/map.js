// The plan view: x to the right, y up.

const MAP_MARGIN_M = 0.8;
const MAP_TALLEST_PX = 480;
const MAP_LABELS_PX_PER_M = 8; // on a smaller scale the landmarks' ids would cover the plan
const MAP_KEY = [["vehicle, with 3σ", "vehicle"], ["target", "target"], ["belief", "belief"], ["landmark", "landmark"]];

// `scene` has the scenario, and may have: path (a list of x, y), tracks (one for each tag), estimate, belief,
// aim_m, where the gimbal looks, and team (see team.js).
function drawMap(canvas, scene) {
  const { min, max } = scene.scenario.region;
  const [spanX, spanY] = [0, 1].map((axis) => max[axis] - min[axis] + 2 * MAP_MARGIN_M);
  const scale = Math.min(canvas.clientWidth / spanX, MAP_TALLEST_PX / spanY);
  const heightPx = spanY * scale;
  const context = surface(canvas, heightPx + 20);
  const leftPx = (canvas.clientWidth - spanX * scale) / 2;
  const at = ([x, y]) => [leftPx + (x - min[0] + MAP_MARGIN_M) * scale, (max[1] + MAP_MARGIN_M - y) * scale];
  const view = { context, at, scale };
  drawRoom(view, scene.scenario);
  if (scene.team) drawTeam(view, scene.scenario.region, scene.team);
  if (scene.belief && !scene.team) drawBelief(view, scene.belief);
  const named = scene.scenario.other_targets?.length > 0;
  for (const [tagId, track] of Object.entries(scene.tracks ?? {})) {
    drawTrack(view, track);
    const [x, y] = track.length ? at(track.at(-1)) : [];
    if (named && track.length) label(context, tagId, [x, y - 13], COLOURS.target);
  }
  stroke(context, (scene.path ?? []).map(at), COLOURS.vehicle, 2);
  if (scene.estimate && scene.aim_m) drawAim(view, scene.estimate.position_m, scene.aim_m);
  if (scene.estimate) drawVehicle(view, scene.estimate);
  drawKey(context, heightPx + 10);
}

function label(context, text, [x, y], colour, align = "center") {
  Object.assign(context, { fillStyle: colour, textAlign: align, textBaseline: "middle" });
  context.fillText(text, x, y);
}

function disc(context, [x, y], radiusPx, colour, radiusYPx = radiusPx) {
  context.beginPath();
  context.ellipse(x, y, radiusPx, radiusYPx, 0, 0, 2 * Math.PI);
  context.fillStyle = colour;
  context.fill();
}

function drawRoom({ context, at, scale }, { region: { min, max }, obstacles, tags, start }) {
  context.fillStyle = "#f4f5f7";
  context.fillRect(...at([min[0], max[1]]), (max[0] - min[0]) * scale, (max[1] - min[1]) * scale);
  const stepM = [1, 2, 5, 10, 20, 50, 100].find((each) => each * scale > 32) ?? 200;
  const lines = (axis) => Array.from(
    { length: Math.floor(max[axis] / stepM) - Math.ceil(min[axis] / stepM) + 1 },
    (_, index) => (Math.ceil(min[axis] / stepM) + index) * stepM,
  );
  for (const x of lines(0)) {
    stroke(context, [at([x, min[1]]), at([x, max[1]])], "#e2e4e8", 1);
    label(context, x, at([x, min[1] - 9 / scale]), "#667080");
  }
  for (const y of lines(1)) {
    stroke(context, [at([min[0], y]), at([max[0], y])], "#e2e4e8", 1);
    label(context, y, at([min[0] - 5 / scale, y]), "#667080", "right");
  }
  drawMappedCells({ context, at }, obstacles.filter((box) => box.from_map), min, max);
  for (const { center: [x, y], size } of obstacles.filter((box) => !box.from_map)) {
    context.fillStyle = "#c4cad4";
    context.fillRect(...at([x - size[0] / 2, y + size[1] / 2]), size[0] * scale, size[1] * scale);
    if (size[0] * scale > 44 && size[1] * scale > 14) label(context, fixed(size[2], 1, " m"), at([x, y]), "#242c38");
  }
  for (const tag of tags) {
    const [[x, y], facing] = [at(tag.position), (tag.facing_deg * Math.PI) / 180];
    stroke(context, [[x, y], [x + 9 * Math.cos(facing), y - 9 * Math.sin(facing)]], COLOURS.landmark, 2);
    disc(context, [x, y], 4, COLOURS.landmark);
    if (scale > MAP_LABELS_PX_PER_M) label(context, tag.id, [x, y - 11], COLOURS.landmark);
  }
  label(context, "H", at(start.position), "#667080");
}

// On whole pixels, or the seams between thousands of thin boxes would show. The axes' numbers stay clear.
function drawMappedCells({ context, at }, boxes, min, max) {
  const [[left, top], [right, bottom]] = [at([min[0], max[1]]), at([max[0], min[1]])];
  context.fillStyle = "#c4cad4";
  for (const { center: [x, y], size } of boxes) {
    const [[x0, y0], [x1, y1]] = [at([x - size[0] / 2, y + size[1] / 2]), at([x + size[0] / 2, y - size[1] / 2])];
    if (x1 < left || x0 > right || y1 < top || y0 > bottom) continue;
    const [fromX, fromY] = [Math.floor(Math.max(x0, left)), Math.floor(Math.max(y0, top))];
    context.fillRect(fromX, fromY, Math.ceil(Math.min(x1, right)) - fromX, Math.ceil(Math.min(y1, bottom)) - fromY);
  }
}

function drawBelief({ context, at, scale }, belief) {
  for (const place of belief.target_particles_m) {
    disc(context, at(place), Math.max(4, 0.12 * scale), `${COLOURS.belief}38`);
  }
}

// The target's path is known only while it is seen, so gaps stay gaps.
function drawTrack({ context, at }, sightings) {
  sightings.forEach((seen, index) => {
    const before = sightings[index - 1];
    const joined = before && Math.hypot(seen[0] - before[0], seen[1] - before[1]) < 0.5;
    if (joined) stroke(context, [at(before), at(seen)], COLOURS.target, 2);
    disc(context, at(seen), index === sightings.length - 1 ? 6 : 1.5, COLOURS.target);
  });
}

function drawAim({ context, at }, vehicle_m, aim_m) {
  const [x, y] = at(aim_m);
  stroke(context, [at(vehicle_m), [x, y]], COLOURS.found, 1.5);
  label(context, "gimbal", [x, y - 9], COLOURS.found);
}

function drawVehicle({ context, at, scale }, { position_m, position_sigma_m, yaw_rad }) {
  const [x, y] = at(position_m);
  disc(context, [x, y], 3 * position_sigma_m[0] * scale, `${COLOURS.vehicle}33`, 3 * position_sigma_m[1] * scale);
  stroke(context, [[x, y], [x + 15 * Math.cos(yaw_rad), y - 15 * Math.sin(yaw_rad)]], COLOURS.vehicle, 3);
  disc(context, [x, y], 6, COLOURS.vehicle);
}

function drawKey(context, y) {
  let x = 6;
  for (const [name, colour] of MAP_KEY) {
    disc(context, [x, y], 4, COLOURS[colour]);
    label(context, name, [x + 8, y], "#667080", "left");
    x += context.measureText(name).width + 22;
  }
}
