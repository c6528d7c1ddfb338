"""OpenCV's `VideoCapture`."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Sequence

from .contract import Adapter, Picture, Setup
from .links import utf8_name


class OpenCV(Adapter):
    reads_by_time = True

    @classmethod
    def version(cls) -> str:
        import cv2

        return str(cv2.__version__)

    def __init__(self, path: str, setup: Setup) -> None:
        import cv2

        super().__init__(utf8_name(path, setup.scratch_dir), setup)
        self._cv2 = cv2
        self._capture = cv2.VideoCapture(self.path)
        if not self._capture.isOpened():
            raise RuntimeError("VideoCapture could not open the file")

    def frames_declared(self) -> int:
        return int(self._capture.get(self._cv2.CAP_PROP_FRAME_COUNT))

    def read_in_order(self) -> Iterator[Picture]:
        while True:
            delivered, frame = self._capture.read()
            if not delivered:
                return
            yield self._cv2.cvtColor(frame, self._cv2.COLOR_BGR2RGB)

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        following_index = None
        for index in indices:
            if index != following_index:
                self._capture.set(self._cv2.CAP_PROP_POS_FRAMES, index)
            frame = next(self.read_in_order(), None)
            if frame is None:
                raise RuntimeError(f"VideoCapture.read() gave no frame at index {index}")
            yield frame
            following_index = index + 1

    def read_played_at(self, seconds: Sequence[float]) -> Iterator[Picture]:
        for time in seconds:
            self._capture.set(self._cv2.CAP_PROP_POS_MSEC, 1000 * time)
            frame = next(self.read_in_order(), None)
            if frame is None:
                raise RuntimeError(f"VideoCapture.read() gave no frame at {time:.3f} s")
            yield frame

    def repeat(self, method: str, arguments: Sequence[Any]) -> Iterable[Picture]:
        result = getattr(self._capture, method)(*arguments)
        return [result[1][..., ::-1]] if isinstance(result, tuple) and result[0] else []

    def close(self) -> None:
        self._capture.release()
