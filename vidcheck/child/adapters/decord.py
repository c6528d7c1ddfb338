"""decord's `VideoReader`."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Sequence

from ..watching.values import pictures_in
from .contract import Adapter, Picture, Setup, keywords_of, takes_keyword
from .links import utf8_name


class Decord(Adapter):
    @classmethod
    def version(cls) -> str:
        import decord

        return str(decord.__version__)

    @classmethod
    def accepts(cls, option: str) -> bool:
        import decord

        return option != "ctx" and takes_keyword(decord.VideoReader, option)

    @classmethod
    def option_names(cls) -> Iterable[str]:
        import decord

        return keywords_of(decord.VideoReader)

    def __init__(self, path: str, setup: Setup) -> None:
        import decord

        super().__init__(utf8_name(path, setup.scratch_dir), setup)
        self._reader = decord.VideoReader(self.path, **setup.options)

    def frames_declared(self) -> int:
        return len(self._reader)

    def read_in_order(self) -> Iterator[Picture]:
        for _ in range(len(self._reader)):
            try:
                frame = self._reader.next()
            except StopIteration:
                return
            yield frame.asnumpy()

    def read(self, indices: Sequence[int]) -> Iterable[Picture]:
        if len(indices) == 1:
            return [self._reader[indices[0]].asnumpy()]
        return list(self._reader.get_batch(list(indices)).asnumpy())

    def repeat(self, method: str, arguments: Sequence[Any]) -> Iterable[Picture]:
        return pictures_in(getattr(self._reader, method)(*arguments)) or ()
