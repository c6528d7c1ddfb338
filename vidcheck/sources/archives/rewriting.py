"""Write an archive again, with some of its videos replaced and some left out."""

import contextlib
import copy
import os
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from typing import IO, Any, BinaryIO

from vidcheck.errors import BadFileError
from vidcheck.sources.archives import parquet, tar
from vidcheck.sources.archives.reading import is_parquet
from vidcheck.sources.places import Place

# For each video that stays, by name: the file that takes its place, or None.
Kept = Mapping[str, str | None]

_ROWS_AT_A_TIME = 32
_SPOOL_BYTES = 32 << 20


def rewrite(place: Place, kept: Kept, output: BinaryIO) -> None:
    """A sample or a row goes whole if one of its videos does. Damage ends the copy, and is no error."""
    (_rewrite_parquet if is_parquet(place.address) else _rewrite_tar)(place, kept, output)


def sample_of(name: str, address: str) -> str:
    """A row of Parquet. WebDataset groups members by their name up to its first dot."""
    return name.partition(":")[0] if is_parquet(address) else re.sub(r"\.[^/]*$", "", name)


def _rewrite_tar(place: Place, kept: Kept, output: BinaryIO) -> None:
    with tar.compressing(place.address, output) as stream, tarfile.open(fileobj=stream, mode="w|") as archive:
        for sample in _samples(place):
            if all(name in kept for name, _, _ in sample if name):
                for name, header, content in sample:
                    with open(new, "rb") if (new := kept.get(name or "")) else content as source:
                        header.size = source.seek(0, os.SEEK_END)
                        header.pax_headers = {k: v for k, v in header.pax_headers.items() if k != "size"}
                        source.seek(0)
                        archive.addfile(header, source)
            archive.members.clear()  # type: ignore[attr-defined]


def _samples(place: Place) -> Iterator[list[tuple[str | None, tarfile.TarInfo, IO[bytes]]]]:
    """Each member with its name if it is a video. One that damage may have cut short is not given."""
    sample: list[tuple[str | None, tarfile.TarInfo, IO[bytes]]] = []
    with contextlib.suppress(BadFileError):
        for video_name, header, opened in tar.members(place):
            if sample and sample_of(header.name, "") != sample_of(sample[0][1].name, ""):
                yield sample
                sample = []
            content: IO[bytes] = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
            if header.isreg():
                shutil.copyfileobj(opened(), content)
            sample.append((video_name, copy.copy(header), content))
        yield sample


def _rewrite_parquet(place: Place, kept: Kept, output: BinaryIO) -> None:
    import pyarrow.parquet

    with parquet.opened(place) as file, pyarrow.parquet.ParquetWriter(output, file.schema_arrow) as writer:
        columns, start = parquet.video_columns(file), 0
        for batch in file.iter_batches(_ROWS_AT_A_TIME, use_threads=False):
            table, rows = pyarrow.table(batch), range(start, start := start + len(batch))
            stays = [True] * len(rows)
            for column in columns:
                named = [
                    (f"{row}:{column}", cell)
                    for row, cell in zip(rows, table[column].to_pylist(), strict=True)
                ]
                for place_in_batch, (name, cell) in enumerate(named):
                    stays[place_in_batch] &= all(part in kept for part, _ in parquet.parts(name, cell))
                cells = pyarrow.array(
                    [_replaced(name, cell, kept) for name, cell in named], table[column].type
                )
                table = table.set_column(table.column_names.index(column), table.field(column), cells)
            if any(stays):
                writer.write_table(table.filter(stays))


def _replaced(name: str, value: Any, kept: Kept) -> Any:
    if new := kept.get(name):
        with open(new, "rb") as file:
            return {**value, "bytes": file.read()} if isinstance(value, dict) else file.read()
    if isinstance(value, list):
        return [_replaced(f"{name}[{index}]", inner, kept) for index, inner in enumerate(value)]
    if isinstance(value, dict) and "bytes" not in value:
        return {key: _replaced(f"{name}.{key}", inner, kept) for key, inner in value.items()}
    return value
