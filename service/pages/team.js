// A team: names, me, shape (of the cells), holders (base64, one byte a cell), teammates, paths and finds.

const TEAM_COLOURS = ["#00876c", "#b5179e", "#8c6d1f", "#5f3dc4", "#c92a2a", "#0b7285", "#5c940d"];
const TEAM_SILENT_S = 4; // a path is broken where its drone was not heard for this long

const memberColour = ({ me }, member) => (member === me ? COLOURS.vehicle : TEAM_COLOURS[member % TEAM_COLOURS.length]);

// Each path is a list of points, with null for a gap.
function extendPaths(paths, teammates, most = Infinity) {
  for (const { name, position_m, silent_s } of teammates) {
    const [path, newest] = [(paths[name] ??= []), silent_s < TEAM_SILENT_S ? position_m : null];
    if (String(newest) !== String(path.at(-1))) path.push(newest);
    if (path.length > most) path.shift();
  }
}

function drawTeam({ context, at }, { min, max }, team) {
  const corner = (steps) => at(steps.map((step, axis) => min[axis] + (step * (max[axis] - min[axis])) / team.shape[axis])).map(Math.round);
  [...atob(team.holders ?? "")].forEach((holder, cell) => {
    const [column, line] = [Math.floor(cell / team.shape[1]), cell % team.shape[1]];
    const [[x0, y0], [x1, y1]] = [corner([column, line + 1]), corner([column + 1, line])];
    context.fillStyle = `${memberColour(team, holder.charCodeAt(0))}26`;
    context.fillRect(x0, y0, x1 - x0, y1 - y0);
  });
  for (const { name, position_m, silent_s } of team.teammates) {
    const colour = memberColour(team, team.names.indexOf(name));
    (team.paths[name] ?? []).forEach((place, index, path) => {
      if (place && path[index - 1]) stroke(context, [at(path[index - 1]), at(place)], colour, 2);
    });
    if (!position_m) continue;
    const [x, y] = at(position_m);
    disc(context, [x, y], 6, silent_s < TEAM_SILENT_S ? colour : `${colour}55`);
    label(context, name, [x, y - 13], colour);
  }
  for (const { tag_id, position_m } of team.finds) {
    const [x, y] = at(position_m);
    stroke(context, [[x - 8, y], [x, y - 8], [x + 8, y], [x, y + 8]], COLOURS.found, 3, true);
    label(context, `found ${tag_id}`, [x, y + 16], COLOURS.wanted);
  }
}

function showTeam(teammates, finds) {
  byId("team-section").hidden = false;
  byId("teammates").replaceChildren(...teammates.map(({ name, state, position_m, silent_s, refusal }) => row(
    [name, refusal ? `refused: ${refusal}` : `${state} at ${point(position_m)}, silent for ${fixed(silent_s, 0, " s")}`],
    refusal || state === "given up" ? "fail" : "",
  )));
  const captions = finds.map(({ by, tag_id, position_m, sigma_m, confidence }) => (
    `Target ${tag_id} at ${point(position_m)} ± ${fixed(sigma_m, 2)}, confidence ${fixed(100 * confidence, 1, "%")}, by ${by}`
  ));
  if (byId("finds").textContent === captions.join("")) return;
  byId("finds").replaceChildren(...finds.map(({ picture }, index) => element("figure", [
    ...(picture ? [Object.assign(new Image(), { src: `data:image/jpeg;base64,${picture}`, alt: captions[index] })] : []),
    element("figcaption", captions[index], "note"),
  ])));
}
