import numpy as np
import pytest
from msgspec.structs import replace

from service.errors import BadInputError
from service.geometry import segment_hits_box
from service.scenario import Obstacle, box_set, check_scenario, load_scenario


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_first_hit_is_that_of_trying_every_box(dimensions):
    rng = np.random.default_rng(1)  # on a coarse grid, so that many segments only graze
    boxes = [
        Obstacle(tuple(rng.integers(0, 40, 2) / 2), tuple(rng.integers(1, 3, 3) * 1.0)) for _ in range(60)
    ]
    found = box_set(boxes, 0.5)
    for start, end in (rng.integers(0, (40, 40, 8), (300, 2, 3))[..., :dimensions] / 2).tolist():
        hits = (index for index, box in enumerate(boxes) if segment_hits_box(start, end, *box.corners(0.5)))
        assert found.first_hit(start, end) == next(hits, None)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"tag_id": 0}, r"other_targets\[0\].tag_id is 0; it must be different from target.tag_id"),
        ({"tag_id": 1}, r"different from other_targets\[0\].tag_id"),
        ({"route": ((-2, 1.1), (0, 1.1))}, r"other_targets\[0\].route\[0\].*obstacles\[0\]"),
        ({"motion": "escape"}, r"other_targets\[0\].starts"),
    ],
)
def test_every_target_is_checked(changes, words):
    hall = load_scenario("small-loop")
    other = replace(hall.target, **({"tag_id": 9} | changes))
    with pytest.raises(BadInputError, match=words):
        check_scenario(replace(hall, other_targets=(other,)), "hall")
