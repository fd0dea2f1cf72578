"""Flies the stepper against the bench's cars, with no cameras, estimator or autopilot."""

import math

import numpy as np

from service.geometry import segment_hits_box
from service.perception.estimate import Sighting
from service.planning import Observation
from service.planning.stepper import PlannerSettings, Stepper, StepReport
from tools.bench.cameras import DOWN_CAMERA, FRONT_CAMERA
from tools.bench.target import ToyCar

_PARTS = 10  # frames in a step


def fly(truth, assume, seed, told=None, episodes=2000):
    """Yields, for each step, the decision, the sightings so far by tag, and the cars."""
    random = np.random.default_rng(seed)
    cars = [ToyCar(truth, rng, index) for index, rng in enumerate(random.spawn(len(truth.targets)))]
    stepper = Stepper(PlannerSettings(assume, seed, threads=1), told or truth, DOWN_CAMERA, FRONT_CAMERA, 0.3)
    boxes = [box.corners() for box in truth.obstacles]
    position, velocity = np.array(truth.start.position), np.zeros(3)
    counts, action, seen = {target.tag_id: 0 for target in truth.targets}, None, {}
    for step in range(truth.goal.max_steps):
        observation = Observation(tuple(position), True, None, (0.02, 0.02), tuple(velocity[:2]))
        stepper.observe(StepReport(step, float(step), action, observation, tuple(seen.values())))
        decision = stepper.decide(episodes=episodes)
        yield decision, counts, cars
        action, seen = decision.action, {}
        wanted = np.multiply(action.direction, (0.6, 0.6, 0.3))
        for part in range(1, _PARTS + 1):
            velocity += (wanted - velocity) * (0.3, 0.3, 1.0)
            position += velocity / _PARTS
            for target, car in zip(truth.targets, cars, strict=True):
                for _ in range(2):
                    car.step(0.5 / _PARTS, position)
                place = tuple(random.normal(car.truth.position_m, 0.02).tolist())
                offset = np.subtract(place, position[:2])
                in_view = (abs(offset) < np.multiply((0.375, 0.5), position[2] - 0.08) - 0.15).all()
                if in_view and not any(segment_hits_box(position, (*place, 0.08), *box) for box in boxes):
                    seen[target.tag_id] = Sighting(step + part / _PARTS, place, tuple(offset), target.tag_id)
        for tag_id in seen:
            counts[tag_id] += 1


def steps_to_goal(truth, assume, seed, told=None):
    for step, (_, counts, _) in enumerate(fly(truth, assume, seed, told)):
        if min(counts.values()) >= truth.goal.sightings:
            return step
    return math.inf
