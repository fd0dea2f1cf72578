"""tag36h11 markers the right way up, for printing and for the bench."""

import cv2
import numpy as np

from service.errors import BadInputError
from service.perception.camera import Image

BLACK_CELLS = 8  # along the black square, which is what a tag's size measures
CELLS = 10  # with the white margin


def tag_bitmap(tag_id: int) -> Image:
    """The official image: one pixel a cell, white margin included."""
    family = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
    count = len(family.bytesList)
    if not 0 <= tag_id < count:
        raise BadInputError(f"tag id is {tag_id}; tag36h11 has ids 0 to {count - 1}")
    upside_down = np.asarray(cv2.aruco.generateImageMarker(family, tag_id, BLACK_CELLS), np.uint8)
    return np.pad(upside_down[::-1, ::-1], 1, constant_values=255)
