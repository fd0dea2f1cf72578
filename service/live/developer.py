"""Turns a snapshot into the JSON that the live page reads."""

import cv2
import msgspec
import numpy as np

from service.live.messages import Mark, Snapshot, View
from service.perception.tags import TagDetector

_WIDEST_PX = 640
_JPEG_QUALITY = 70


class Developer:
    def __init__(self) -> None:
        cv2.setNumThreads(1)
        self._detector = TagDetector()

    def json(self, snapshot: Snapshot) -> bytes:
        cameras = {view.camera: self._picture(view) for view in snapshot.views}
        return msgspec.json.encode({"state": msgspec.Raw(snapshot.state), "cameras": cameras})

    def _picture(self, view: View) -> dict[str, object]:
        image, marks = np.frombuffer(view.grey, np.uint8).reshape(-1, view.width), view.marks
        if marks is None:  # so that cameras can be aimed and tags tried before a flight
            marks = [Mark(f"tag {tag.id}", tag.corners.tolist()) for tag in self._detector.detect(image)]
        scale = min(1.0, _WIDEST_PX / view.width)
        small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        _, jpeg = cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))
        return {"age_s": view.age_s, "size_px": image.shape[::-1], "jpeg": jpeg.tobytes(), "marks": marks}
