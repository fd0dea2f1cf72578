import pytest

from service.config import load_setup
from service.errors import BadInputError
from service.scenario import load_scenario
from tools.bench.installation import install
from tools.bench.trial import Trial


@pytest.fixture
def config(tmp_path):
    return install(Trial(load_scenario("small-loop"), seed=1, assume="unknown"), tmp_path)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def test_paths_start_at_the_configuration_and_the_daemon_needs_no_route(config):
    edit(config, 'assume = "unknown"\n', "")
    setup = load_setup(config)
    assert setup.config.planner.assume == "unknown"
    assert setup.scenario.target.route == ()
    assert setup.down_camera.lens.fx == pytest.approx(640, rel=0.02)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("[link]", "[link]\nbaudrate = 57600", "unknown key link.baudrate = 57600 .did you mean baud"),
        ('pipe = "down.frames"', 'pipe = "a"\nexposure_ms = 4', "exposure_ms is 4.*device or csi"),
        ('pipe = "down.frames"', "", "cameras.down.*exactly one of"),
        ('pipe = "down.frames"', 'pipe = "a"\ndevice = "b"', "cameras.down.*exactly one of"),
        ("[link]", "[vehicle]\nradius_m = 1\n[link]", "hall.toml: start.position.*1.35 m.*radius_m"),
        ("[link]", "[planner.response]\nspeed_mps = 1.5\n[link]", "speed_mps is 1.5.*max_speed_mps"),
        ('"unknown"', '"known"', "planner.assume is 'known'"),
        ('"down.toml"', '"front.toml"', "front.toml: mount.roll_pitch_yaw_deg.*down"),
        ('"down.toml"', '"absent.toml"', "absent.toml: cannot be read"),
        ("[link]", "[control]\nmax_tilt_deg = 60\n[link]", "control.max_tilt_deg is 60.*at most 30"),
        ("[link]", "[guard]\nbraking_mps2 = 3.9\n[link]", "guard.braking_mps2 is 3.9.*max_tilt_deg"),
    ],
)
def test_mistakes_are_named(config, old, new, expected):
    edit(config, old, new)
    with pytest.raises(BadInputError, match=expected):
        load_setup(config)
