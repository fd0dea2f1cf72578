import pytest

from service.errors import BadInputError
from service.map_edits import edited
from service.orders import MapEdit
from tests.service.supervision.stories import HALL, assert_lands, bench_for, phase, position_m, run

BOX = {"center": (1.0, 1.0), "size": (0.5, 0.5, 1.0)}


def test_boxes_and_landmarks_are_added_moved_and_removed():
    count, tag = len(HALL.obstacles), HALL.tags[0]
    more = edited(HALL, MapEdit("obstacle", None, BOX))
    moved = edited(more, MapEdit("obstacle", count, {"center": (2, 0)}))
    assert (moved.obstacles[-1].center, moved.obstacles[-1].size) == ((2, 0), BOX["size"])
    assert edited(moved, MapEdit("obstacle", count, None)) == HALL
    assert edited(HALL, MapEdit("landmark", tag.id, {"facing_deg": 45})).tags[0].facing_deg == 45
    assert edited(HALL, MapEdit("landmark", tag.id, None)).tags == HALL.tags[1:]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (MapEdit("obstacle", 99, BOX), "no obstacle 99"),
        (MapEdit("obstacle", None, {"center": (0, 0)}), "size"),
        (MapEdit("obstacle", None, BOX | {"size": (1, -1, 1)}), "size"),
        (MapEdit("landmark", 300, None), "no landmark 300"),
        (MapEdit("landmark", 9999, {"position": (0, 0, 1), "facing_deg": 0, "size_m": 0.1}), "9999"),
    ],
)
def test_a_bad_edit_is_refused(edit, words):
    with pytest.raises(BadInputError, match=words):
        edited(HALL, edit)


@pytest.mark.slow
def test_a_box_added_in_the_way_is_kept_clear_of():
    bench = bench_for()
    bench.take_off()
    x, y, _ = HALL.start.position
    bench.edit_map(MapEdit("obstacle", None, {"center": (x + 1.2, y), "size": (0.4, 0.8, 5.0)}))
    while phase(bench) != "land":
        run(bench, 0.1)
        at_x, at_y, _ = position_m(bench)
        assert max(abs(at_x - x - 1.2) - 0.2, abs(at_y - y) - 0.4) > 0.2
    assert_lands(bench, 20)
