const ANSWER_WITHIN_MS = 2500;
const RETRY_MS = 500;
const TRAIL_POINTS = 600;
const OLD_FRAME_S = 1;
const LEVELS = ["fail", "wait", "warn", "ok"];
const trail = { path: [], tracks: {} };
let teamPaths = {};

function extend(points, newest) {
  if (newest && String(newest) !== String(points.at(-1))) points.push(newest);
  points.splice(0, points.length - TRAIL_POINTS);
}

function targetFacts({ targets, target_m, sightings }) {
  if (!targets.length) return { "target last seen at": point(target_m), sightings };
  return Object.fromEntries(targets.flatMap((each) => [
    [`target ${each.tag_id} last seen at`, point(each.last_seen_m)],
    [`target ${each.tag_id} believed at`, each.believed_m ? `${point(each.believed_m)} ± ${fixed(each.spread_m, 2)}` : "–"],
    [`target ${each.tag_id} sightings`, each.sightings],
  ]));
}

function gimbalFacts({ gimbal }) {
  if (!gimbal) return {};
  const aim = gimbal.aim_m ? `at ${point(gimbal.aim_m)}, zoom ${fixed(gimbal.zoom, 1)}` : "idle";
  return { gimbal: gimbal.problem ?? aim, "gimbal sightings": gimbal.sightings, "gimbal last saw": point(gimbal.last_seen_m) };
}

function teamFacts({ team }) {
  if (!team) return {};
  const watching = team.watching.length ? { watching: team.watching.join(", ") } : {};
  return { "this drone": team.name, "lease left": fixed(team.lease_left_s, 0, " s"), "cells held": team.cells, ...watching };
}

function showState({ status, findings, scenario, estimate, belief, team: plan, holders }) {
  const waiting = status.phase === "wait";
  const heading = [status.phase, waiting ? (status.not_ready ? "not ready" : "ready") : status.reason];
  byId("heading").textContent = document.title = `tiercel: ${heading.filter(Boolean).join(", ")}`;
  const ended = waiting && status.faults.length ? "Last flight: " : "";
  byId("alarm").textContent = status.problem ? `Not started: ${status.problem}` : ended + status.faults.join("; ");
  showFacts(byId("state"), {
    autopilot: status.firmware ?? "not heard",
    mode: status.mode || "–",
    motors: status.armed ? "ARMED" : "disarmed",
    battery: fixed(status.battery_v, 1, " V"),
    position: point(status.position_m),
    "its sigma": point(status.position_sigma_m),
    "landmark fixes": status.landmark_fixes,
    ...targetFacts(status),
    ...gimbalFacts(status),
    ...teamFacts(status),
    steps: status.steps,
    "missed deadlines": status.missed_deadlines,
    "control late, p99": fixed(status.control_late_p99_ms, 1, " ms"),
    "log entries dropped": status.log_drops,
  });
  byId("gimbal-section").hidden = !status.gimbal;
  byId("preflight-section").hidden = !waiting;
  findings.sort((one, other) => LEVELS.indexOf(one.level) - LEVELS.indexOf(other.level));
  byId("preflight").replaceChildren(
    ...findings.map(({ level, name, text }) => row([level.toUpperCase(), `${name}: ${text}`], level)),
  );
  if (status.phase === "arm") Object.assign(trail, { path: [], tracks: {} });
  if (!waiting) extend(trail.path, status.position_m);
  const seen = status.targets.length ? status.targets : [{ tag_id: scenario.target.tag_id, last_seen_m: status.target_m }];
  for (const { tag_id, last_seen_m } of seen) extend((trail.tracks[tag_id] ??= []), last_seen_m);
  const team = plan && { ...plan, ...status.team, holders, paths: teamPaths };
  if (team) {
    if (status.phase === "arm") teamPaths = {};
    extendPaths(teamPaths, team.teammates, TRAIL_POINTS);
    showTeam(team.teammates, team.finds);
  }
  drawMap(byId("map"), { team, scenario, estimate, belief, aim_m: status.gimbal?.aim_m, ...trail });
}

async function showCamera(name, picture) {
  const [canvas, note] = [byId(name), byId(`${name}-note`)];
  const live = picture && picture.age_s < OLD_FRAME_S;
  note.className = live ? "note" : "note fail";
  canvas.style.opacity = live ? 1 : 0.3;
  if (!picture) return (note.textContent = "No frame yet.");
  const found = picture.marks.map((mark) => mark.label).join(", ") || "Nothing found.";
  note.textContent = live ? found : `The last frame came ${fixed(picture.age_s, 0, " s")} ago.`;
  const image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${picture.jpeg}` });
  await image.decode();
  const scale = canvas.clientWidth / picture.size_px[0];
  const context = surface(canvas, picture.size_px[1] * scale);
  context.drawImage(image, 0, 0, canvas.clientWidth, picture.size_px[1] * scale);
  for (const mark of picture.marks) {
    const outline = mark.outline_px.map(([x, y]) => [x * scale, y * scale]);
    stroke(context, outline, COLOURS.found, 3, true);
    const [x, y] = outline.reduce((top, each) => (each[1] < top[1] ? each : top));
    const [top, width] = [Math.max(8, y - 12), context.measureText(mark.label).width + 6];
    context.fillStyle = COLOURS.found;
    context.fillRect(x - width / 2, top - 8, width, 16);
    label(context, mark.label, [x, top], "black");
  }
}

// The server answers when it has a new state, so asking again at once does not spin.
async function watch() {
  for (;;) {
    try {
      if (document.hidden) throw new Error("nobody is looking");
      const response = await fetch("state.json", { signal: AbortSignal.timeout(ANSWER_WITHIN_MS) });
      const { state, cameras } = await response.json();
      document.body.className = "";
      showState(state);
      const names = ["down", "front", ...(state.status.gimbal ? ["gimbal"] : [])];
      await Promise.all(names.map((name) => showCamera(name, cameras[name])));
    } catch {
      document.body.className = "stale";
      byId("alarm").textContent = "No answer from the daemon. What you see is old.";
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
}

watch();
