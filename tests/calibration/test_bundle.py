import pytest

from service.scenario import load_scenario
from tests.calibration.afternoon import HALL, calibrate

BUNDLE = """standalone_tags: [{id: 20, size: 0.15}, {id: 30, size: 0.1}]
tag_bundles:
  [
    {
      name: 'corner',
      layout:
        [
          {id: 20, size: 0.16},
          {id: 21, size: 0.16, x: 1, y: 5e-1, z: 2, qw: 0.7071, qy: -0.7071},
          {id: 022, size: 0.2, y: -1, z: 1, qw: 0.7071, qx: -0.7071},
        ]
    },
  ]
"""
PLACED = "--known", 20, 3, 0, 1, "--facing-deg", 180


def survey(config, text, *more, exit_code=0):
    (file := config.with_name("tags.yaml")).write_text(text)
    return calibrate("survey", file, "--config", config, *more, exit_code=exit_code)


def test_a_bundle_lands_in_the_arena_beside_what_was_there(config):
    hall = config.with_name("hall.toml")
    hall.write_text("# the gym\n" + hall.read_text())
    notes = " ".join(survey(config, BUNDLE, *PLACED, "--known", 21, 1, -1, 1.5)["notes"])
    tags = {tag.id: tag for tag in load_scenario(hall).tags}
    assert (tags[21].position, tags[21].facing_deg, tags[21].tilt_deg) == ((1, -1, 1.5), 90, 0)
    assert tags[22].position == (2, 0, 0)
    assert tags[22].arena_from_tag()[:, 0] == pytest.approx((0, 0, 1), abs=1e-3)
    assert tags[1] == HALL.tags[0]
    assert hall.read_text().startswith("# the gym")
    assert "tag 20 another size" in notes
    assert "no pose in this bundle: tag 30" in notes


@pytest.mark.parametrize(
    ("text", "more", "exit_code", "said"),
    [
        (BUNDLE, (), 2, "--facing-deg"),
        (BUNDLE, (*PLACED, "--known", 21, 1, -1.2, 1.5), 1, "20 cm from where --known"),
        (BUNDLE, (*PLACED, "--tilt-deg", -90), 1, "under the floor"),
        (BUNDLE.replace("id: 21", "id: 0"), PLACED, 2, "--skip 0"),
        (BUNDLE.replace("id: 21", "id: 20"), PLACED, 2, "used once"),
        (BUNDLE.replace("id: 21", "id: 600"), PLACED, 2, "0 to 586"),
        (BUNDLE.replace("size: 0.2", "size: 200"), PLACED, 2, "in metres"),
        (BUNDLE.replace("x: 1,", "x: .nan,"), PLACED, 2, "layout[1].x"),
        (BUNDLE.replace("x: 1,", "x: 1,5,"), PLACED, 2, "unknown key"),
        (BUNDLE.replace("qw: 0.7071, qy", "qy"), PLACED, 2, "unit length"),
        ("image_width: 640", PLACED, 2, "no tag_bundles"),
    ],
)
def test_traps_change_nothing(config, text, more, exit_code, said):
    assert said in str(survey(config, text, *more, exit_code=exit_code))
    assert load_scenario(config.with_name("hall.toml")).tags == HALL.tags


@pytest.mark.parametrize(
    ("name", "more", "outcome"),
    [
        ("AprilRobotics", (), "no tags at all"),
        ("Pleiades-Spiri", (), "two sizes"),
        ("NBauschmann", (), "test_bundle, my_bundle"),
        ("NBauschmann", ("--bundle", "test_bundle", "--known", 48, 0, 0, 0), 4),
        ("NBauschmann", ("--bundle", "my_bundle", "--known", 2, 0, 0, 0), 17),
        ("Myralllka", ("--known", 0, 0, 0, 0), 12),
    ],
)
def test_real_files(config, data, name, more, outcome):
    hall = config.with_name("hall.toml")
    hall.write_text(hall.read_text().replace("tag_id = 0", "tag_id = 100"))
    text, flat = (data / f"tag-maps/{name}_tags.yaml").read_text(), ("--facing-deg", 0, "--tilt-deg", 90)
    if isinstance(outcome, str):
        assert outcome in survey(config, text, *flat, *more, exit_code=2)
    else:
        tags = survey(config, text, *flat, *more)["tags"]
        assert len(tags) == outcome
        assert all(tag["tilt_deg"] > 75 for tag in tags)
