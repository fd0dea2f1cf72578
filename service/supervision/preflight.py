"""What must hold before arming, beyond the link's own checks. Each finding gives the value and a remedy."""

import math
from collections.abc import Iterator

from firmware_bridge.values import Finding, Level
from service.control.fence import Fence
from service.supervision.briefing import Briefing
from service.supervision.health import Equipment, Health
from service.supervision.landing import longest_landing_s
from service.supervision.monitor import BATTERY_LOW, CAMERA_STALE_S

MIN_BATTERY = BATTERY_LOW + 0.15
MIN_FREE_MB = 200.0
MAX_RESTING_TILT_DEG = 8.0
_LEASED_FLIGHT_S = 30.0  # at least, before a landing would be due
_RANGE_MUST_REACH_M = 0.3  # the blind zone is flown on inertia alone, so it may be no deeper


def findings(briefing: Briefing, health: Health) -> Iterator[Finding]:
    setup, equipment = briefing.setup, health.equipment
    if briefing.blocked:
        yield Finding("map", Level.FAIL, briefing.blocked)
    if equipment and equipment.port_problem:
        yield Finding("serial port", Level.FAIL, equipment.port_problem)
    for name, camera in (("down", setup.down_camera), ("front", setup.front_camera)):
        yield _camera(name, f"{camera.lens.width}x{camera.lens.height}", health)
        if file := getattr(setup.config.cameras, name).file:
            remedy = "nothing can fly on that; give a live camera"
            yield Finding(f"{name} source", Level.FAIL, f"it plays the recording {file}: {remedy}")
    yield _disk(equipment)
    if health.fence:
        yield _team(health, health.fence, setup.scenario.region.max[2])
    if health.vehicle.firmware:
        yield _rangefinder(health, setup.scenario.region.max[2])
        yield _battery(health)
        yield _stance(health)
        if channel := setup.config.operator.start_channel:
            yield _start_switch(health, channel)


def why_not_ready(briefing: Briefing, health: Health) -> str | None:
    """The first reason not to arm."""
    if health.equipment and health.equipment.port_problem:
        return health.equipment.port_problem
    if health.vehicle.not_ready:
        return health.vehicle.not_ready
    blocking = (each for each in findings(briefing, health) if each.level in (Level.FAIL, Level.WAIT))
    return next((f"{each.name}: {each.text}" for each in blocking), None)


def _camera(name: str, size: str, health: Health) -> Finding:
    title, glance = f"{name} camera", health.glances.get(name)
    if health.equipment and (problem := health.equipment.camera_problems.get(name)):
        return Finding(title, Level.FAIL, problem)
    if glance is None:
        return Finding(title, Level.WAIT, f"no frame yet: if this lasts, check cameras.{name} and the cable")
    if (age_s := health.now_s - glance.stamp_s) > CAMERA_STALE_S:
        return Finding(title, Level.FAIL, f"the last frame came {age_s:.1f} s ago: check the cable")
    if glance.flaw:
        return Finding(title, Level.FAIL, glance.flaw)
    if glance.dark:
        text = "dark, perhaps only from the vehicle's shadow: see that the lens is uncovered"
        return Finding(title, Level.WARN, text)
    return Finding(title, Level.OK, f"live at {size}, as calibrated")


def _disk(equipment: Equipment | None) -> Finding:
    if equipment is None:
        return Finding("disk", Level.WAIT, "not measured yet")
    if equipment.disk_problem:
        return Finding("disk", Level.FAIL, equipment.disk_problem)
    if not equipment.free_mb >= MIN_FREE_MB:
        remedy = f"at least {MIN_FREE_MB:.0f} MB needed: make room, or change recording.folder"
        return Finding("disk", Level.FAIL, f"{equipment.free_mb:.0f} MB free, {remedy}")
    return Finding("disk", Level.OK, f"{equipment.free_mb:.0f} MB free")


def _team(health: Health, fence: Fence, ceiling_m: float) -> Finding:
    left_s = fence.ends_s - health.now_s
    if fence.not_ready:
        return Finding("team", Level.WAIT, fence.not_ready)
    if not left_s >= longest_landing_s(ceiling_m) + _LEASED_FLIGHT_S:
        text = f"our lease has {max(left_s, 0):.0f} s left: `tiercel status` shows who is silent"
        return Finding("team", Level.WAIT, text)
    return Finding("team", Level.OK, f"we hold a lease on {fence.mine.sum()} of {fence.cells.count} cells")


def _rangefinder(health: Health, ceiling_m: float) -> Finding:
    if (limits_m := health.vehicle.range_limits_m) is None:
        text = "none reports from below: if this lasts, connect one and set its orientation to down (25)"
        return Finding("rangefinder", Level.WAIT, text)
    near_m, far_m = limits_m
    found = f"reads from {near_m:g} to {far_m:g} m"
    if not (near_m <= _RANGE_MUST_REACH_M and far_m > ceiling_m):
        wanted = f"it must cover {_RANGE_MUST_REACH_M} m to region.max's {ceiling_m:g} m"
        return Finding("rangefinder", Level.FAIL, f"{found}: {wanted}; lower that, or mend its limits")
    return Finding("rangefinder", Level.OK, found)


def _battery(health: Health) -> Finding:
    volts, fraction = health.vehicle.battery_v, health.vehicle.battery_fraction
    if fraction is None:
        text = "its charge is not reported, so tiercel cannot land for a flat one: set up the battery monitor"
        return Finding("battery", Level.WARN, text)
    found = f"{fraction:.0%}" + (f", {volts:.1f} V" if volts else "")
    if not fraction >= MIN_BATTERY:
        return Finding("battery", Level.FAIL, f"{found}, at least {MIN_BATTERY:.0%} needed: charge it")
    return Finding("battery", Level.OK, found)


def _stance(health: Health) -> Finding:
    if health.vehicle.armed:
        return Finding("vehicle", Level.FAIL, "already armed: land and disarm it first")
    if health.estimate is None:
        return Finding("vehicle", Level.WAIT, "no attitude from the autopilot yet")
    tilt_deg = math.degrees(math.hypot(health.estimate.roll_rad, health.estimate.pitch_rad))
    if not tilt_deg <= MAX_RESTING_TILT_DEG:
        remedy = f"at most {MAX_RESTING_TILT_DEG:g} allowed: stand it on level floor, or level the autopilot"
        return Finding("vehicle", Level.FAIL, f"tilted by {tilt_deg:.0f} degrees, {remedy}")
    return Finding("vehicle", Level.OK, f"disarmed, tilted by {tilt_deg:.1f} degrees")


def _start_switch(health: Health, channel: int) -> Finding:
    radio_us = health.vehicle.radio_us
    if len(radio_us) < channel:
        text = f"channel {channel} is not among the {len(radio_us)} received: switch the radio on"
        return Finding("start switch", Level.WARN, text)
    return Finding("start switch", Level.OK, f"channel {channel} is at {radio_us[channel - 1]} us")
