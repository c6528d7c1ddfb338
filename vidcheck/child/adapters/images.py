"""Image decoders, for folders of frames. Each takes one file for a video of one frame."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar, Iterable, Sequence

import numpy as np

from .contract import Adapter, Picture


class _ImageDecoder(Adapter):
    @abstractmethod
    def decode(self) -> Picture:
        """Return the picture as stored, without applying an EXIF orientation."""

    def frames_declared(self) -> int:
        return 1

    def read_in_order(self) -> Iterable[Picture]:
        return [self.decode()]

    def read(self, indices: Sequence[int]) -> Iterable[Picture]:
        return [self.decode() for _ in indices]


class OpenCVImage(_ImageDecoder):
    @classmethod
    def version(cls) -> str:
        import cv2

        return str(cv2.__version__)

    def decode(self) -> Picture:
        import cv2

        picture = cv2.imdecode(
            np.fromfile(self.path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        )
        if picture is None:
            raise RuntimeError("cv2.imdecode returned None")
        return picture[..., ::-1]


class PillowImage(_ImageDecoder):
    @classmethod
    def version(cls) -> str:
        import PIL.Image

        return str(PIL.__version__)

    def decode(self) -> Picture:
        import PIL.Image

        with PIL.Image.open(self.path) as image:
            return np.asarray(image.convert("RGB"))


class DaliImage(_ImageDecoder):
    _pipeline: ClassVar[Any] = None  # kept from file to file

    @classmethod
    def version(cls) -> str:
        import nvidia.dali

        return str(nvidia.dali.__version__)

    def decode(self) -> Picture:
        from nvidia.dali import backend, fn

        from .dali_operator import define_pipeline, run_once

        # An error leaves a pipeline unusable, so it is put back only after a success.
        pipeline, DaliImage._pipeline = DaliImage._pipeline, None
        if pipeline is None:
            arguments: dict[str, Any] = {"device": "mixed" if self.setup.device == "gpu" else "cpu"}
            if "adjust_orientation" in backend.GetSchema("decoders__Image").GetArgumentNames():
                arguments["adjust_orientation"] = False
            pipeline = define_pipeline(
                self.setup, lambda: [fn.decoders.image(fn.external_source(name="encoded"), **arguments)]
            )
            pipeline.build()
        pipeline.feed_input("encoded", [np.fromfile(self.path, np.uint8)])
        picture = run_once(self.setup, pipeline)[0]
        DaliImage._pipeline = pipeline
        return picture
