import math
from dataclasses import replace

import pytest

from firmware_bridge.values import Level
from service.eye import Glance
from service.orders import Order
from service.supervision.health import Equipment
from service.supervision.preflight import findings, why_not_ready
from tests.service.supervision.stories import bench_for, run


@pytest.fixture(scope="module")
def ready():
    flight = (bench := bench_for()).flight
    bench.run_until(lambda: flight.status().not_ready is None, 10)
    return flight.mission.briefing, flight.health


def vehicle(**changes):
    return lambda health: replace(health, vehicle=replace(health.vehicle, **changes))


def camera(name, age_s, flaw):
    return lambda health: replace(
        health, glances={**health.glances, name: Glance(name, health.now_s - age_s, None, flaw)}
    )


def equipment(**changes):
    return lambda health: replace(health, equipment=replace(Equipment(free_mb=1e4), **changes))


@pytest.mark.parametrize(
    ("spoil", "name", "words"),
    [
        (vehicle(battery_fraction=0.3), "battery", ["30%", "40%", "charge"]),
        (vehicle(battery_fraction=math.nan), "battery", ["charge"]),
        (vehicle(range_limits_m=None), "rangefinder", ["connect one"]),
        (vehicle(range_limits_m=(0.2, 2.0)), "rangefinder", ["0.2 to 2 m", "must cover"]),
        (vehicle(armed=True), "vehicle", ["disarm"]),
        (
            lambda each: replace(each, estimate=replace(each.estimate, roll_rad=0.3)),
            "vehicle",
            ["17 degrees"],
        ),
        (camera("down", 2.0, None), "down camera", ["2.0 s ago", "cable"]),
        (camera("front", 0.0, "it is dark"), "front camera", ["it is dark"]),
        (equipment(camera_problems={"down": "runs at 1280x720"}), "down camera", ["1280x720"]),
        (equipment(free_mb=12.0), "disk", ["12 MB", "make room"]),
        (equipment(disk_problem="no space left"), "disk", ["no space left"]),
        (equipment(port_problem="it is busy"), "serial port", ["it is busy"]),
    ],
)
def test_each_failure_stops_a_start_and_gives_value_and_remedy(ready, spoil, name, words):
    briefing, health = ready
    assert {each.level for each in findings(briefing, health)} == {Level.OK}
    (failure,) = [each for each in findings(briefing, spoil(health)) if each.level is not Level.OK]
    assert failure.name == name
    assert all(word in failure.text for word in words)
    assert failure.text in why_not_ready(briefing, spoil(health))


@pytest.mark.parametrize(
    ("autopilot", "name", "value"), [("ardupilot", "FS_GCS_ENABLE", 0), ("px4", "COM_OF_LOSS_T", 30)]
)
def test_a_parameter_is_changed_only_when_asked(autopilot, name, value):
    bench = bench_for(autopilot=autopilot)
    values = bench.world.autopilot._parameters.values
    values[name] = value
    run(bench, 6)
    assert name in bench.flight.obey(Order("start"))
    report = bench.flight.preflight()
    assert values[name] == value
    assert name in report.fix_file and name in report.backup_file
    assert report.fix_file != report.backup_file
    assert bench.flight.obey(Order("fix")) is None
    bench.run_until(lambda: bench.flight.status().not_ready is None, 3)
    assert values[name] == pytest.approx(report.fixes[name])
