"""The newest frame in which each target was seen, for the picture of a find."""

import cv2

from service.eye import Glance
from service.gimbal.values import GimbalResult
from service.perception.camera import Image
from service.perception.down import DownResult
from service.team.messages import MAX_PICTURE_BYTES

_LONGEST_SIDE_PX = 320
_QUALITIES = (75, 45, 20, 5)


class Album:
    def __init__(self) -> None:
        self._frames: dict[int | None, Image] = {}

    def keep(self, glance: Glance[object], image: Image) -> None:
        """From a camera's thread."""
        if isinstance(glance.result, DownResult | GimbalResult):
            self._frames.update((each.tag_id, image) for each in glance.result.sightings)

    def picture(self, tag_id: int) -> bytes:
        """A JPEG that fits in a message."""
        if (image := self._frames.get(tag_id)) is None:
            return b""
        scale = min(_LONGEST_SIDE_PX / max(image.shape), 1.0)
        small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        jpegs = (cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, each))[1] for each in _QUALITIES)
        return next((each.tobytes() for each in jpegs if each.size <= MAX_PICTURE_BYTES), b"")
