"""`fn.experimental.readers.video`, on the GPU or the CPU."""

from __future__ import annotations

from typing import Any, ClassVar

from .dali_reader import DaliReader


class ExperimentalReader(DaliReader):
    operator_names = ("experimental.readers.video",)
    padding = ("pad_mode", "constant")
    # The end of a range is exclusive up to 2.4 whatever this flag says; later releases honour it.
    frame_list_arguments: ClassVar[dict[str, Any]] = {
        "file_list_format": "frames",
        "file_list_include_end": False,
    }

    @classmethod
    def clip_span_frames(cls, length: int, stride: int) -> int:
        return length * stride
