import pytest

from service.orders import MapEdit, Order
from tests.service.supervision.stories import bench_for, run


@pytest.fixture(scope="session")
def flown(tmp_path_factory):
    """The log of a short flight with a change of map and a hold in it. Tests copy it before they spoil it."""
    path = tmp_path_factory.mktemp("flown") / "flight.mcap"
    bench = bench_for(autopilot="px4", log=path)
    bench.take_off()
    run(bench, 1.5)
    bench.edit_map(MapEdit("obstacle", None, {"center": (2.5, 2.0), "size": (0.3, 0.3, 0.5)}))
    run(bench, 1)
    bench.flight.obey(Order("hold"))
    run(bench, 0.5)
    bench.close()
    return path
