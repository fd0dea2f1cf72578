const data = JSON.parse(byId("data").textContent);
const floats = (base64) => new Float32Array(Uint8Array.from(atob(base64), (each) => each.charCodeAt(0)).buffer);
const series = Object.fromEntries(Object.entries(data.series).map(([name, text]) => [name, floats(text)]));
const slider = byId("time");
const ROW_PX = 130;
const LOOPS = [["forward", "m/s", "m/s²"], ["lateral", "m/s", "m/s²"], ["yaw", "°", "rad/s"], ["altitude", "m", "m/s"]];
const SHADES = [COLOURS.vehicle, COLOURS.target, COLOURS.landmark];

const upTo = (rows, time_s) => rows.filter((each) => each[0] <= time_s + 0.006);

function teamAt(time_s) {
  const told = upTo(data.teammates, time_s).map((each) => each[1]);
  const paths = {};
  for (const teammates of told) extendPaths(paths, teammates);
  const finds = upTo(data.finds, time_s).map((each) => each[1]);
  return { ...data.team, holders: upTo(data.territories, time_s).at(-1)?.[1], teammates: told.at(-1) ?? [], paths, finds };
}

function showMoment(time_s) {
  slider.value = time_s;
  const index = Math.max(0, series.time_s.findLastIndex((each) => each <= time_s));
  const now = (...names) => names.map((name) => series[name][index]);
  const estimate = {
    position_m: now("x_m", "y_m", "z_m"), position_sigma_m: now("sigma_x_m", "sigma_y_m"), yaw_rad: series.yaw_rad[index],
  };
  const [decided_s, , action, belief, watch, aim] = upTo(data.decisions, time_s).at(-1) ?? [];
  const planning = time_s - decided_s < 2;
  const tracks = {};
  for (const [, x, y, tag_id] of upTo(data.sightings, time_s)) (tracks[tag_id] ??= []).push([x, y]);
  const team = data.team && teamAt(time_s);
  if (team) showTeam(team.teammates, data.finds.map((each) => each[1]));
  drawMap(byId("map"), {
    team,
    scenario: upTo(data.maps, time_s).at(-1)[1],
    path: Array.from(series.x_m.subarray(0, index + 1), (x, each) => [x, series.y_m[each]]),
    tracks,
    estimate: Number.isFinite(estimate.yaw_rad) ? estimate : null,
    belief: planning ? belief : null,
    aim_m: planning ? aim?.place_m : null,
  });
  const words = [fixed(time_s, 1, " s"), `at ${point(estimate.position_m)}`, planning && `action: ${action}`];
  if (planning && aim) words.push(`gimbal at ${point(aim.place_m)}, zoom ${fixed(aim.zoom, 1)}`);
  for (const { tag_id, mean_m, spread_m } of (planning && watch?.targets) || []) {
    words.push(`target ${tag_id}: ${mean_m ? `${point(mean_m)} ± ${fixed(spread_m, 2)}` : "to be searched for"}`);
  }
  byId("moment").textContent = words.filter(Boolean).join(" · ");
  const latest = upTo(data.events, time_s).length - 1;
  [...byId("timeline").children].forEach((each, place) => each.classList.toggle("now", place === latest));
}

function play() {
  const button = byId("play");
  const playing = button.textContent === "Play";
  button.textContent = playing ? "Pause" : "Play";
  const over = () => Number(slider.value) >= data.summary.duration_s - 0.01;
  if (playing && over()) slider.value = 0;
  let last_ms = performance.now();
  requestAnimationFrame(function step() {
    if (button.textContent === "Play") return;
    const now_ms = performance.now();
    showMoment(Number(slider.value) + (now_ms - last_ms) / 1000);
    last_ms = now_ms;
    if (over()) button.textContent = "Play";
    requestAnimationFrame(step);
  });
}

const line = (name, column, colour) => ({ name, x: series.time_s, y: series[column], mode: "lines", line: { color: colour, width: 1.2 } });
const dots = (name, rows, colour) => ({
  name, x: rows.map((each) => each[0]), y: rows.map((each) => each[1]), mode: "markers", marker: { color: colour, size: 4 },
});

// `rows` are pairs of an axis title and its traces. Only our own words reach Plotly, which reads markup.
async function chart(id, rows) {
  const layout = {
    height: rows.length * ROW_PX + 70,
    margin: { l: 60, r: 10, t: 30, b: 40 },
    grid: { rows: rows.length, columns: 1, ygap: 0.12 },
    legend: { orientation: "h", y: 1, yanchor: "bottom" },
    hovermode: "x",
    xaxis: { title: { text: "seconds" }, range: [0, data.summary.duration_s] },
    shapes: data.events.filter((each) => each[2]).slice(0, 100).map(([x]) => (
      { type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: "#c0262c", width: 1, dash: "dot" } }
    )),
  };
  const named = new Set();
  const traces = rows.flatMap(([text, lines], index) => {
    const number = index ? index + 1 : "";
    layout[`yaxis${number}`] = { title: { text, font: { size: 12 } }, fixedrange: true, zeroline: false };
    return lines.map((each) => {
      const showlegend = !named.has(each.name);
      named.add(each.name);
      return { ...each, yaxis: `y${number}`, legendgroup: each.name, showlegend };
    });
  });
  const plot = await Plotly.newPlot(id, traces, layout, { responsive: true, displayModeBar: false });
  plot.on("plotly_click", ({ points }) => showMoment(points[0].x));
  return plot;
}

// With several targets, a row for the spread of each one's belief.
function spreadRows() {
  const watched = data.decisions.filter((each) => each[4]);
  return (watched[0]?.[4].targets ?? []).map(({ tag_id }, index) => [
    `target ${Number(tag_id)}, m`,
    [dots("spread of belief", watched.map((each) => [each[0], each[4].targets[index].spread_m]), COLOURS.belief)],
  ]);
}

async function drawCharts() {
  const axes = (prefix) => ["x", "y", "z"].map((axis, index) => line(axis, `${prefix}${axis}_m`, SHADES[index]));
  const plots = await Promise.all([
    chart("estimate", [["position, m", axes("")], ["sigma, m", axes("sigma_")], ...spreadRows()]),
    chart("tracking", LOOPS.map(([loop, unit]) => [
      `${loop}, ${unit}`, [line("wanted", `${loop}_wanted`, COLOURS.target), line("estimated", `${loop}_actual`, COLOURS.vehicle)],
    ])),
    chart("terms", LOOPS.map(([loop, , unit]) => [
      `${loop}, ${unit}`, ["p", "i", "d"].map((term, index) => line(term.toUpperCase(), `${loop}_${term}`, SHADES[index])),
    ])),
    chart("timing", [
      ["control, ms", [line("between ticks", "tick_ms", COLOURS.wanted), line("age of attitude", "attitude_age_ms", COLOURS.found)]],
      ["vision, ms", [dots("down frame to result", data.down_ms, SHADES[0]), dots("front frame to result", data.front_ms, SHADES[2]),
        ...(data.gimbal_ms.length ? [dots("gimbal frame to result", data.gimbal_ms, COLOURS.found)] : [])]],
      ["planner, ms", [dots("observation to action", data.decisions, SHADES[1])]],
    ]),
  ]);
  for (const plot of plots) {
    plot.on("plotly_relayout", () => {
      const { range } = plot.layout.xaxis;
      const behind = plots.filter((other) => String(other.layout.xaxis.range) !== String(range));
      behind.forEach((other) => Plotly.update(other, {}, { "xaxis.range": [...range] }));
    });
  }
}

const { summary } = data;
byId("heading").textContent = document.title = `Flight report: ${summary.name}`;
showFacts(byId("summary"), {
  mission: summary.mission,
  autopilot: summary.firmware ?? "–",
  length: fixed(summary.duration_s, 1, " s"),
  "planner steps": data.decisions.length,
  warnings: data.events.filter((each) => each[2]).length,
  "between ticks, p99": fixed(summary.tick_p99_ms, 1, " ms"),
  log: summary.log,
  tiercel: summary.tiercel_version,
});
byId("timeline").append(...data.events.map(([time_s, text, warning]) => (
  Object.assign(row([fixed(time_s, 1, " s"), text], warning ? "fail" : ""), { onclick: () => showMoment(time_s) })
)));
byId("config").textContent = JSON.stringify(data.config, null, 2);
slider.max = summary.duration_s;
slider.oninput = onresize = () => showMoment(Number(slider.value));
byId("play").onclick = play;
showMoment(data.decisions.at(-1)?.[0] ?? summary.duration_s);
drawCharts();
