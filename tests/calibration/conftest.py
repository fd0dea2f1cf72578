from pathlib import Path

import cv2
import pytest

from tests.calibration.afternoon import HALL
from tools.bench.installation import install
from tools.bench.trial import Trial

cv2.setNumThreads(1)


@pytest.fixture
def data():
    folder = Path(__file__).parents[3] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("other people's photos and files are not in ../shared/data")
    return folder


@pytest.fixture
def config(tmp_path):
    """Beside it are hall.toml, down.toml and front.toml."""
    return install(Trial(HALL, seed=1), tmp_path)
