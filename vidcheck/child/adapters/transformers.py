"""Hugging Face's `transformers.video_utils.load_video`, called as a video processor calls it."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any

import numpy as np

from .contract import BadOptionError, NotInstalledError, Sample, Sampler, Setup, describe_backend
from .links import utf8_name

_SAMPLING_OPTIONS = ("fps", "num_frames")
_DEFAULT_FPS, _ASSUMED_FPS, _MIN_FRAMES, _MAX_FRAMES = 2, 24, 4, 768  # as Qwen3-VL's processor has them


class Transformers(Sampler):
    times_by_rate = True

    @classmethod
    def version(cls) -> str:
        import transformers

        try:
            from transformers.video_utils import VideoMetadata
        except ModuleNotFoundError as error:
            if error.name != "transformers.video_utils":
                raise
            VideoMetadata = None
        if not hasattr(VideoMetadata, "timestamps"):
            raise NotInstalledError(f"transformers {transformers.__version__} tells no times; upgrade it")
        return str(transformers.__version__)

    @classmethod
    def accepts(cls, option: str) -> bool:
        return option in cls.option_names()

    @classmethod
    def option_names(cls) -> tuple[str, ...]:
        return ("backend", *_SAMPLING_OPTIONS)

    @classmethod
    def backend(cls, setup: Setup) -> str:
        from transformers.video_utils import VIDEO_DECODERS

        name = _backend_for(setup)
        if name not in list(VIDEO_DECODERS):
            raise BadOptionError(f"backend must be one of {', '.join(VIDEO_DECODERS)}")
        return describe_backend(name)

    def __init__(self, path: str, setup: Setup) -> None:
        super().__init__(utf8_name(path, setup.scratch_dir), setup)
        if setup.options.keys() >= set(_SAMPLING_OPTIONS):
            raise BadOptionError("give fps or num_frames, not both")

    def sample(self, sampling: dict[str, float]) -> Sample:
        from transformers.video_utils import load_video

        options: dict[str, Any] = (
            {"fps": sampling.get("fps"), "num_frames": sampling.get("nframes")}
            if sampling
            else self.setup.options
        )
        sampler = functools.partial(indices_as_processor, options.get("fps"), options.get("num_frames"))
        frames, metadata = load_video(self.path, backend=_backend_for(self.setup), sample_indices_fn=sampler)
        if hasattr(frames, "movedim"):  # the back ends that give a tensor put the channels first
            frames = frames.movedim(-3, -1).numpy()
        return Sample(frames, metadata.frames_indices, metadata.timestamps, metadata.total_num_frames)


def indices_as_processor(fps: float | None, num_frames: int | None, metadata: Any, **_: Any) -> Any:
    """Return the indices that Qwen3-VL's processor samples, from the first frame to the last."""
    total = metadata.total_num_frames
    if num_frames is None:
        by_rate = int(total / (metadata.fps or _ASSUMED_FPS) * (fps or _DEFAULT_FPS))
        num_frames = min(max(by_rate, _MIN_FRAMES), _MAX_FRAMES, total)
    return np.linspace(0, total - 1, num_frames).round().astype(int)


def _backend_for(setup: Setup) -> str:
    """Return the back end that the user names, or else the one that a processor would take."""
    if "backend" in setup.options:
        return str(setup.options["backend"])
    try:
        importlib.import_module("torchcodec.decoders")
    except (ImportError, RuntimeError, OSError):  # it is missing, or cannot load its libraries
        with contextlib.suppress(ImportError):
            if hasattr(importlib.import_module("torchvision.io"), "read_video"):
                return "torchvision"
        raise NotInstalledError(
            "a processor decodes through torchcodec or torchvision, and neither can be used here; "
            "--loader-option backend=pyav names another back end"
        ) from None
    return "torchcodec"
