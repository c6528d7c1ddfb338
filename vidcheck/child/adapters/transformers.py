"""Hugging Face's `transformers.video_utils.load_video`."""

from __future__ import annotations

import inspect

from .contract import BadOptionError, NotInstalledError, Sample, Sampler, Setup, describe_backend
from .links import utf8_name

_SAMPLING_OPTIONS = ("fps", "num_frames")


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
        from transformers.video_utils import VIDEO_DECODERS, load_video

        name = setup.options.get("backend", inspect.signature(load_video).parameters["backend"].default)
        if name not in list(VIDEO_DECODERS):
            raise BadOptionError(f"backend must be one of {', '.join(VIDEO_DECODERS)}")
        return describe_backend(name)

    def __init__(self, path: str, setup: Setup) -> None:
        super().__init__(utf8_name(path, setup.scratch_dir), setup)
        if setup.options.keys() >= set(_SAMPLING_OPTIONS):
            raise BadOptionError("give fps or num_frames, not both")

    def sample(self, sampling: dict[str, float]) -> Sample:
        from transformers.video_utils import load_video

        arguments = dict(self.setup.options)
        if sampling:
            arguments.update(fps=sampling.get("fps"), num_frames=sampling.get("nframes"))
        frames, metadata = load_video(self.path, **arguments)
        if hasattr(frames, "movedim"):  # the back ends that give a tensor put the channels first
            frames = frames.movedim(-3, -1).numpy()
        return Sample(frames, metadata.frames_indices, metadata.timestamps, metadata.total_num_frames)
