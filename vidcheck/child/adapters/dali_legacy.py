"""`fn.readers.video`, which runs on the GPU only."""

from __future__ import annotations

from typing import Any, ClassVar

from .dali_reader import DaliReader


class LegacyReader(DaliReader):
    operator_names = ("readers.video",)
    padding = ("pad_sequences", True)
    frame_list_arguments: ClassVar[dict[str, Any]] = {"file_list_frame_num": True}

    def user_arguments(self) -> dict[str, Any]:
        # It has no effect on frame numbers, but DALI warns if it is unset, which hides its last words.
        quiet = "file_list_include_preceding_frame"
        return {**({quiet: False} if self.has_argument(quiet) else {}), **super().user_arguments()}

    @classmethod
    def clip_span_frames(cls, length: int, stride: int) -> int:
        return 1 + (length - 1) * stride
