"""Tests whether one pattern is really two. A field can bend to fit both, and then no track leaves it."""

import math
from collections.abc import Sequence

from service.learning.tracks import Samples
from service.learning.velocity_field import VelocityField

MOST_TRACKS = 24
MARGIN = 5.0  # in log odds, since the test is made again and again


def breakaway(prior: VelocityField, tracks: Sequence[Samples]) -> list[int]:
    """The places of the tracks that are better off in a pattern of their own, if any.

    The first two tracks found the halves, and each other joins the more probable in turn.
    """
    whole, halves, members = prior, [prior, prior], (list[int](), list[int]())
    log_odds = math.log(prior.settings.concentration)
    for place, samples in enumerate(tracks):
        scores = [
            math.log(max(len(places), 1)) + field.log_likelihood(samples)
            for field, places in zip(halves, members, strict=True)
        ]
        side = place if place < 2 else int(scores[1] > scores[0])
        log_odds += scores[side] - math.log(max(place, 1)) - whole.log_likelihood(samples)
        whole, halves[side] = whole.given(samples), halves[side].given(samples)
        members[side].append(place)
    return min(members, key=len) if log_odds > MARGIN else []
