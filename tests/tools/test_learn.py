import json
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from service.errors import BadInputError
from service.learning.motion_model import MotionModel, load_model, save_model, tracks_of
from service.perception.estimate import Sighting
from service.recording.reader import Log
from tests.service.learning.laps import HALL, piece
from tests.service.learning.test_motion_model import SAMPLE
from tools.benchmarks import dpgp
from tools.cli.main import main
from tools.learn.table import read_table

PLAIN = "track_id,t_s,x_m,y_m\n1,0,1.5,-2\n1,0.5,1.75,-2\n2,0,3,4\n"
OLD_LOG = SAMPLE.parent.parent / "recording" / "format-1.mcap"


def laps_csv(path, count=4, seed=0, late_route=HALL):
    rng, lines = np.random.default_rng(seed), ["track_id,t_s,x_m,y_m"]
    for number in range(count):
        track = piece("", rng, HALL if number < 0.7 * count else late_route, 16, rate_hz=2.5, noise_m=0.01)
        rows = np.column_stack([track.times_s + 100 * number, track.positions_m])
        lines += [f"{number},{t:.1f},{x:.3f},{y:.3f}" for t, x, y in rows]
    path.write_text("\n".join(lines))
    return path


def learn(*arguments, code=0):
    result = CliRunner().invoke(main, ["learn", "--json", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stderr if code else json.loads(result.stdout)


def test_it_beats_constant_velocity_on_laps_and_never_tunes_on_the_test_tracks(tmp_path):
    result = learn(laps_csv(tmp_path / "a.csv", 10), "--out", tmp_path / "a", "--evaluate")
    assert (result["training_tracks"], result["test_tracks"], result["patterns"]) == (7, 3, 1)
    assert result["mean_error_m"] < 0.6 * result["constant_velocity_error_m"]
    with Image.open(tmp_path / "a.png") as picture:
        assert (0, 114, 178) in {colour for _, colour in picture.getcolors(1 << 20)}
    learn(laps_csv(tmp_path / "b.csv", 10, late_route=3 * HALL[::-1]), "--out", tmp_path / "b")
    assert load_model(tmp_path / "a").settings == load_model(tmp_path / "b").settings


def test_continuing_counts_each_track_once_and_every_former_model_is_kept(tmp_path):
    first, second, out = laps_csv(tmp_path / "a.csv"), laps_csv(tmp_path / "b.csv", seed=1), tmp_path / "m"
    learn(first, "--out", out)
    result = learn(first, second, "--out", out, "--continue")
    assert (result["tracks_added"], result["tracks"]) == (4, 8)
    assert learn(second, "--out", out)["tracks"] == 4
    assert [load_model(path).track_count for path in sorted(tmp_path.glob("*.bak"))] == [4, 8]


def test_it_will_not_replace_another_kind_of_file(tmp_path):
    before = (table := laps_csv(tmp_path / "a.csv")).read_bytes()
    assert "not a motion model" in learn(table, "--out", table, code=2)
    assert table.read_bytes() == before


def test_too_little_data_is_refused_with_the_reason(tmp_path):
    (table := tmp_path / "a.csv").write_text(PLAIN)
    assert "two tracks of 20 points" in learn(table, "--out", tmp_path / "m", "--evaluate", code=2)
    assert "a target in view for 2 s" in learn(OLD_LOG, "--out", tmp_path / "m", code=2)
    assert list(tmp_path.iterdir()) == [table]


def test_a_log_gives_tracks_unless_its_flight_was_learned_in_the_air(tmp_path, monkeypatch):
    lap = piece("", np.random.default_rng(1), seconds=40)
    rows = np.column_stack([lap.times_s, lap.positions_m]).tolist()
    glances = [{"result": {"sighting": Sighting(t, (x, y), (0, 0), 7)}} for t, x, y in rows]
    log = Log(OLD_LOG)
    sighted = SimpleNamespace(
        setup=log.setup,
        decode=log.decode,
        condition=lambda gaps: "whole",
        messages=lambda topics: (("/vision/down", msgspec.json.encode(each)) for each in glances),
    )
    monkeypatch.setattr("tools.learn.inputs.Log", lambda path: sighted)
    assert learn(OLD_LOG, "--out", tmp_path / "m")["tracks_added"] == 1
    flown = MotionModel.empty((-4, -4), (4, 4))
    for track in tracks_of(rows[50:], f"tag 7 from {rows[0][1]:.6f},{rows[0][2]:.6f}", longest_s=15):
        flown.add_track(track)
    save_model(flown, tmp_path / "m")
    assert learn(OLD_LOG, "--out", tmp_path / "m", "--continue")["tracks_added"] == 0


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        ("sep=;\n" + PLAIN.replace(",", ";").replace(".", ",") + ";;;\n").encode(),
        b'Run 3\n\nY_m,note,"track_id",x_m,t_s\n4,caf\xe9,2,3,0\n-2,"a,b",1,"1,75","0,5"\n\n-2,,1,"1,5",0\n',
        (PLAIN + PLAIN).replace(",", "\t").encode(),
    ],
)
def test_a_table_as_spreadsheets_save_it_reads_the_same(tmp_path, saved):
    (tmp_path / "a.csv").write_bytes(saved)
    table = {name: rows.tolist() for name, rows in read_table(tmp_path / "a.csv").items()}
    assert table == {"1": [[0, 1.5, -2], [0.5, 1.75, -2]], "2": [[0, 3, 4]]}


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        (PLAIN.encode("utf-16"), "UTF-16"),
        (PLAIN.replace(".", ",").encode(), "line 2: has 5 cells"),
        (PLAIN.replace("1.75", "nan").encode(), "line 3: x_m is 'nan'"),
        (PLAIN.replace("3,4", '"3,000",4').encode(), "one decimal mark"),
        (PLAIN.replace("0.5", "0").encode(), "second place"),
        (PLAIN.replace("y_m", "z_m").encode(), "no columns are named y_m"),
        (PLAIN.encode() + b"\n" * 250_000, "the limit is 250,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_table_names_its_cause(tmp_path, saved, complaint):
    (tmp_path / "a.csv").write_bytes(saved)
    with pytest.raises(BadInputError, match=complaint):
        read_table(tmp_path / "a.csv")


def test_the_camera_learns_the_three_fields_far_better_than_chance():
    ours, chance = (dpgp.play(dpgp.Game(policy, seed=3)) for policy in ("kl", "random"))
    assert ours.patterns == 3 and ours.errors[-1] < 0.3 and chance.errors[-1] > 3 * ours.errors[-1]


def test_scoring_alone_needs_no_file_and_spans_no_gap(tmp_path):
    apart = learn(laps_csv(tmp_path / "a.csv", 10), "--evaluate")
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
    header, *rows = (tmp_path / "a.csv").read_text().splitlines()
    (tmp_path / "a.csv").write_text("\n".join([header, *(f"{int(row[0]) // 2}{row[1:]}" for row in rows)]))
    assert learn(tmp_path / "a.csv", "--evaluate")["mean_error_m"] < 3 * apart["constant_velocity_error_m"]
    assert "--out is missing" in learn(tmp_path / "a.csv", code=2)


def test_an_open_quote_does_not_swallow_the_rows_after_it(tmp_path):
    (tmp_path / "a.csv").write_text('track_id,t_s,x_m,y_m,note\n1,0,0,0,\n1,1,1,0,"6 inch\n2,0,3,4,\n')
    with pytest.raises(BadInputError, match=r"line 3.*quote"):
        read_table(tmp_path / "a.csv")
