"""The GPU that a worker's loaders share, and what they leave behind on it."""

import os
from collections.abc import Callable
from dataclasses import dataclass

# DALI's new engine keeps up to 100 decoders until its process ends, and leaves one for each pipeline on a
# video whose size is cropped. These sizes are estimates: they have not been measured on a GPU.
MAX_KEPT_BYTES = 1 << 30
_DECODER_BYTES, _SURFACES, _SURFACE_BYTES_PER_PIXEL = 16 << 20, 20, 1.5
# A CUDA context and a clip at 1080p, and what may be kept.
BYTES_PER_LOADER = (1 << 30) + MAX_KEPT_BYTES


def decoder_bytes(frame_pixels: int) -> int:
    return _DECODER_BYTES + int(_SURFACES * _SURFACE_BYTES_PER_PIXEL * frame_pixels)


@dataclass
class SharedGpu:
    index: int = 0
    is_exclusive: bool = False  # only one process at a time may use it
    name: str | None = None
    _end_last_user: Callable[[], None] = lambda: None

    def make_room(self, end_new_user: Callable[[], None]) -> None:
        if self.is_exclusive:
            self._end_last_user()
            self._end_last_user = end_new_user

    def as_only_device(self) -> dict[str, str]:
        """Return the variable that makes this GPU device 0, for code that cannot be told which to take."""
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        return {
            "CUDA_VISIBLE_DEVICES": visible.split(",")[self.index].strip() if visible else str(self.index)
        }
