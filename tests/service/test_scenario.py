import tomllib

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.errors import BadInputError
from service.scenario import Scenario, check_scenario, load_scenario, shipped_scenarios
from service.toml_file import MAX_FILE_MIB, convert

LOOP = shipped_scenarios()["small-loop"].read_text()


@pytest.mark.parametrize("name", ["small-loop", "big-loop", "escaping.toml"])
def test_shipped_scenarios_load_by_name(name):
    scenario = load_scenario(name)
    assert len(scenario.obstacles) == len(scenario.tags) == 4
    assert scenario.start.position == (-2.9, 0.0, 1.0)


def test_a_file_wins_over_the_shipped_scenario_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small-loop.toml").write_text(LOOP.replace("sigma_m = 0.15", "sigma_m = 0.05"))
    assert load_scenario("small-loop.toml").start.sigma_m == 0.05


def test_a_missing_file_in_a_folder_is_not_replaced_by_a_shipped_one(tmp_path):
    with pytest.raises(BadInputError, match="no such scenario"):
        load_scenario(tmp_path / "small-loop.toml")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("sigma_m", "sigma", ["start.sigma = 0.15", "did you mean sigma_m", "position, yaw_deg"]),
        ("[[obstacles]]", "[[obstacle]]", ["unknown key obstacle", "did you mean obstacles"]),
        ("speed_mps = 0.5", "speed_mps = nan", ["target.speed_mps is nan", "finite"]),
        ("[-2.9, 0.0, 1.0]", "[-2.9, inf, 1.0]", ["start.position[1] is inf"]),
        ("[-2.9, 0.0, 1.0]", "[-2.9, 0.0]", ["start.position is [-2.9, 0.0]", "3 values"]),
        ("[-2.9, 0.0, 1.0]", "[-1.4, 1.1, 1.0]", ["start.position", "obstacles[0]"]),
        ("[-2.9, 0.0, 1.0]", "[-1.4, -1.1, 2.5]", ["start.position", "obstacles[1]"]),
        ("[-2.9, 0.0, 1.0]", "[-9.0, 0.0, 1.0]", ["start.position", "[-3.5, -3.0, 0.5]"]),
        ("[[0.2, 2.3], [2.8, 2.3]", "[[1.5, 2.3], [1.5, 0.0]", ["target.route[0]", "obstacles[2]"]),
        ("id = 2", "id = 1", ["tags[1].id is 1", "tags[0].id"]),
        ("id = 2", "id = 0", ["tags[1].id is 0", "target.tag_id"]),
        ("id = 2", "id = 587", ["tags[1].id is 587", "at most 586"]),
        ('"loop"', '"Loop"', ["target.motion is 'Loop'", "'escape' or 'loop'"]),
        ('"loop"', '"escape"', ["target.starts", "one or more"]),
        ("size_m = 0.2\n", "", ["target.size_m is missing"]),
        ("size_m = 0.2\n", 'size_m = "0.2"\n', ["target.size_m is '0.2'", "a number"]),
        ("id = 2", "id = " + "9" * 5000, ["not valid TOML"]),
        ("[region]", "[a" + ".a" * 1500 + "]\n[region]", ["unknown key a"]),
        ("size_m = 0.2\n", "size_m = 0,2\n", ["not valid TOML", "line"]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_each_mistake_gets_one_message_with_file_key_and_value(tmp_path, old, new, expected):
    path = tmp_path / "hall.toml"
    path.write_text(LOOP.replace(old, new, 1))
    with pytest.raises(BadInputError) as caught:
        load_scenario(path)
    message = str(caught.value)
    assert message.startswith(str(path)) and "\n" not in message
    assert all(part in message for part in expected), message


def test_a_file_saved_on_windows_with_integers_reads_the_same(tmp_path):
    path = tmp_path / "salle d'été.toml"
    path.write_bytes(LOOP.replace("180.0", "180").replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_scenario(path) == load_scenario("small-loop")


@pytest.mark.parametrize(
    ("data", "cause"),
    [(LOOP.encode("utf-16"), "UTF-8"), (b"#" * (MAX_FILE_MIB * 2**20 + 1), "limit")],
    ids=["utf-16", "huge"],
)
def test_unreadable_files_name_the_cause(tmp_path, data, cause):
    (tmp_path / "hall.toml").write_bytes(data)
    with pytest.raises(BadInputError, match=cause):
        load_scenario(tmp_path / "hall.toml")


_values = st.recursive(
    st.integers() | st.floats() | st.text(max_size=5) | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=5), inner, max_size=2),
    max_leaves=6,
)


@given(st.data(), _values)
def test_any_value_anywhere_is_read_or_refused_in_words(data, value):
    parent = document = tomllib.loads(LOOP)
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not (isinstance(parent[key], dict | list) and data.draw(st.booleans())):
            break
        parent = parent[key]
    parent[key] = value
    try:
        scenario = convert(document, Scenario, "hall.toml")
        check_scenario(scenario, "hall.toml")
    except BadInputError as error:
        assert str(error).startswith("hall.toml: ")
    else:
        assert convert(msgspec.to_builtins(scenario), Scenario, "again") == scenario
