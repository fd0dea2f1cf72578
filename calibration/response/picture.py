"""Each loop's steps as flown, beside the model's with the flown and the suggested gains."""

import numpy as np

from calibration import sketch
from calibration.response.fit import LoopFit, ResponseFit
from calibration.sketch import Chart, Colour
from service.flight import TICK_S
from service.geometry import Array
from service.perception.camera import Image


def panels(fit: ResponseFit) -> list[list[Image]]:
    return [[_panel(each) for each in pair] for pair in (fit.loops[:2], fit.loops[2:])]


def _panel(fit: LoopFit) -> Image:
    plant = fit.loop.plant
    title = f"{fit.name}: answers {(plant.delay_s + plant.lag_s) * 1000:.0f} ms late"
    chart = Chart(title, ("seconds", 0, 2), ("share of the step", -0.1, 1.5))

    def draw(levels: Array, colour: Colour, width_px: int) -> None:
        chart.line(np.column_stack((np.arange(len(levels)) * TICK_S, levels)), colour, width_px)

    for step in fit.steps:
        draw(step, sketch.GREY, 1)
    draw(fit.loop.response(fit.flown), sketch.BLUE, 2)
    chart.key("flown", sketch.GREY)
    chart.key("the model", sketch.BLUE)
    if fit.suggested != fit.flown:
        draw(fit.loop.response(fit.suggested), sketch.ORANGE, 2)
        chart.key("with the suggested gains", sketch.ORANGE)
    return chart.image()
