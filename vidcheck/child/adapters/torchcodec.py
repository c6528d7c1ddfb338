"""torchcodec's `VideoDecoder`."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Sequence

from ..watching.values import pictures_in
from .contract import Adapter, Picture, Setup, keywords_of, takes_keyword
from .links import utf8_name


class TorchCodec(Adapter):
    reads_by_time = True

    @classmethod
    def version(cls) -> str:
        import torchcodec
        import torchcodec.decoders

        return str(torchcodec.__version__)

    @classmethod
    def accepts(cls, option: str) -> bool:
        from torchcodec.decoders import VideoDecoder

        return option not in ("dimension_order", "device") and takes_keyword(VideoDecoder, option)

    @classmethod
    def option_names(cls) -> Iterable[str]:
        from torchcodec.decoders import VideoDecoder

        return keywords_of(VideoDecoder)

    def __init__(self, path: str, setup: Setup) -> None:
        from torchcodec.decoders import VideoDecoder

        super().__init__(utf8_name(path, setup.scratch_dir), setup)
        device = f"cuda:{setup.gpu_index}" if setup.device == "gpu" else "cpu"
        self._decoder = VideoDecoder(self.path, device=device, **setup.options)

    def frames_declared(self) -> int:
        return len(self._decoder)

    def read_in_order(self) -> Iterator[Picture]:
        return (_channels_last(self._decoder[index]) for index in range(len(self._decoder)))

    def read(self, indices: Sequence[int]) -> Iterable[Picture]:
        if len(indices) == 1:
            return [_channels_last(self._decoder[indices[0]])]
        return list(_channels_last(self._decoder.get_frames_at(list(indices)).data))

    def read_at_mean_rate(self, seconds: Sequence[float]) -> Iterable[Picture]:
        return self.read([round(time * self._decoder.metadata.average_fps) for time in seconds])

    def read_played_at(self, seconds: Sequence[float]) -> Iterable[Picture]:
        return list(_channels_last(self._decoder.get_frames_played_at(list(seconds)).data))

    def repeat(self, method: str, arguments: Sequence[Any]) -> Iterable[Picture]:
        return pictures_in(getattr(self._decoder, method)(*arguments)) or ()

    def cpu_fallback(self) -> str | None:
        status = getattr(self._decoder, "cpu_fallback", None)  # older releases cannot say
        return str(status) if self.setup.device == "gpu" and status else None


def _channels_last(frames: Any) -> Any:
    return frames.movedim(-3, -1).cpu().numpy()
