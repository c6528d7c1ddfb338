"""`qwen_vl_utils.fetch_video`."""

from __future__ import annotations

from typing import Any

from .contract import (
    BadOptionError,
    NotInstalledError,
    Sample,
    Sampler,
    Setup,
    describe_backend,
    takes_keyword,
)
from .links import utf8_name

_SAMPLING_OPTIONS = ("fps", "nframes")
# The keys beside "video" in a part of a message.
_PART_OPTIONS = (
    *_SAMPLING_OPTIONS,
    *("min_frames", "max_frames", "min_pixels", "max_pixels", "total_pixels"),
    *("resized_height", "resized_width"),
)


class QwenVL(Sampler):
    always_resizes = times_by_rate = True
    sampling_keys = (*_SAMPLING_OPTIONS, "min_frames", "max_frames", "video_start", "video_end")

    @classmethod
    def version(cls) -> str:
        from importlib import metadata

        from qwen_vl_utils import fetch_video

        version = metadata.version("qwen-vl-utils")
        if not takes_keyword(fetch_video, "return_video_metadata"):
            raise NotInstalledError(f"qwen-vl-utils {version} does not say which frames it gives; upgrade it")
        return version

    @classmethod
    def accepts(cls, option: str) -> bool:
        return option in cls.option_names()

    @classmethod
    def option_names(cls) -> tuple[str, ...]:
        return ("backend", "image_patch_size", *_PART_OPTIONS)

    @classmethod
    def backend(cls, setup: Setup) -> str:
        """Choose the back end that the options name, if any, and return the one that the library takes."""
        from qwen_vl_utils import vision_process

        if "backend" in setup.options:
            # The library read the variable of this name when it was imported.
            vision_process.FORCE_QWENVL_VIDEO_READER = setup.options["backend"]
        name, names = vision_process.get_video_reader_backend(), list(vision_process.VIDEO_READER_BACKENDS)
        if name not in names:
            raise BadOptionError(f"backend must be one of {', '.join(names)}")
        return describe_backend(name)

    def __init__(self, path: str, setup: Setup) -> None:
        super().__init__(utf8_name(path, setup.scratch_dir), setup)
        if setup.options.keys() >= set(_SAMPLING_OPTIONS):
            raise BadOptionError("give fps or nframes, not both")

    def sample(self, sampling: dict[str, float]) -> Sample:
        import torch

        options = self.setup.options
        replaced = _SAMPLING_OPTIONS if sampling.keys() & _SAMPLING_OPTIONS else ()
        part = {key: options[key] for key in _PART_OPTIONS if key in options and key not in replaced}
        frames, metadata = self._fetch({"video": self.path, **part, **sampling})
        indices = [int(index) for index in metadata["frames_indices"]]
        # Its floats are whole numbers, since it resizes bytes. The processor tells the model index / fps.
        return Sample(
            frames.to(torch.uint8).movedim(-3, -1).numpy(),
            indices,
            [index / metadata["fps"] for index in indices],
            metadata["total_num_frames"],
        )

    def _fetch(self, part: dict[str, Any]) -> Any:
        from qwen_vl_utils import fetch_video
        from torchvision import io

        arguments = {key: value for key, value in self.setup.options.items() if key == "image_patch_size"}
        try:
            return fetch_video(part, return_video_metadata=True, **arguments)
        except AttributeError as error:
            # After any error it tries a reader that torchvision 0.26 removed, which hides what went wrong.
            if hasattr(io, "read_video") or error.__context__ is None:
                raise
            raise error.__context__ from None
