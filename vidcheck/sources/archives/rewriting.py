"""Write an archive again, with some of its videos replaced and some of its samples left out."""

import bisect
import contextlib
import copy
import io
import os
import shutil
import tarfile
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any, BinaryIO

from vidcheck.errors import BadFileError, SourceChangedError
from vidcheck.sources.archives import columns, parquet, tar
from vidcheck.sources.storage.stored_files import StoredFile
from vidcheck.system.files import stream_digest

_ROWS_AT_A_TIME = 32
_SPOOL_BYTES = 32 << 20
_MAX_LABEL_BYTES = 64 << 10


@dataclass
class Edits:
    """What is to become of an archive's members, by name. A writer holds the archive to it as it goes."""

    digests: Mapping[str, str]  # of the videos that stay, as they were checked
    replacements: Mapping[str, str]  # the files that take the places of some of those
    left_out: Collection[str]  # videos and sidecars
    is_damaged: bool = False  # so the copy ends where the damage starts
    _seen: set[str] = field(default_factory=set, init=False)

    def content_of(self, name: str, original: IO[bytes]) -> IO[bytes]:
        """Return what to write for a video. Raises SourceChangedError if it is not the checked one."""
        original.seek(0)
        if stream_digest(original) != self.digests.get(name):
            raise SourceChangedError
        self._seen.add(name)
        original.seek(0)
        return open(self.replacements[name], "rb") if name in self.replacements else original

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Enclose the copying. Raises unless the archive ended as it did in the check."""
        try:
            yield
        except BadFileError:
            if not self.is_damaged:
                raise
        if len(self._seen) < len(self.digests):
            raise SourceChangedError


def rewrite_tar(stored: StoredFile, edits: Edits, output: BinaryIO) -> None:
    """Copy a shard's members in their order. Raises SourceChangedError, BadFileError or OSError."""
    link_targets: dict[str, bytes] = {}  # the labels that leave, to which one that stays may be a hard link
    with (
        tar.compressing(stored.address, output) as stream,
        tarfile.open(fileobj=stream, mode="w|") as archive,
        edits.applied(),
    ):
        for entry, header in tar.members(stored):
            if entry.name in edits.left_out:
                if header.isreg() and not entry.is_video and header.size <= _MAX_LABEL_BYTES:
                    with contextlib.suppress(BadFileError):  # the shard may end inside it
                        link_targets[header.name] = entry.open().read()
                continue
            if header.islnk() and header.linkname in link_targets:
                label = io.BytesIO(link_targets[header.linkname])
                _add_member(archive, _as_regular_file(header), label)
                continue
            # A member is added only once it has come whole.
            with tempfile.SpooledTemporaryFile(_SPOOL_BYTES) as original:
                if header.isreg():
                    shutil.copyfileobj(entry.open(), original)
                with edits.content_of(entry.name, original) if entry.is_video else original as content:
                    _add_member(archive, header, content)


def _as_regular_file(link: tarfile.TarInfo) -> tarfile.TarInfo:
    header = copy.copy(link)
    header.type, header.linkname = tarfile.REGTYPE, ""
    header.pax_headers = {key: value for key, value in header.pax_headers.items() if key != "linkpath"}
    return header


def _add_member(archive: tarfile.TarFile, header: tarfile.TarInfo, content: IO[bytes]) -> None:
    header = copy.copy(header)
    header.size = content.seek(0, os.SEEK_END)
    header.pax_headers = {key: value for key, value in header.pax_headers.items() if key != "size"}
    content.seek(0)
    archive.addfile(header, content)
    archive.members.clear()  # type: ignore[attr-defined]


def new_tar_names(staying: Collection[str], _leaving: Collection[str]) -> dict[str, str]:
    """Return each member's name in the rewritten shard, which is its old one."""
    return {name: name for name in staying}


def rewrite_parquet(stored: StoredFile, edits: Edits, output: BinaryIO) -> None:
    """Copy a Parquet file's schema and rows. Raises SourceChangedError, BadFileError or OSError."""
    import pyarrow.parquet

    rows_left_out = _rows_of(edits.left_out)
    with (
        edits.applied(),
        parquet.opened(stored) as file,
        pyarrow.parquet.ParquetWriter(output, file.schema_arrow) as writer,
    ):
        leaves, start = columns.video_leaves(file), 0
        # One row at a time, as in the check, reaches every row before the damage.
        for batch in file.iter_batches(1 if edits.is_damaged else _ROWS_AT_A_TIME, use_threads=False):
            staying = [row for row in range(start, start + len(batch)) if row not in rows_left_out]
            if staying:
                table = pyarrow.table(batch).take([row - start for row in staying])
                writer.write_table(_edited_table(stored, table, staying, leaves, edits))
            start += len(batch)


def _edited_table(
    stored: StoredFile, table: Any, rows: list[int], leaves: list[columns.Leaf], edits: Edits
) -> Any:
    import pyarrow

    def edited(name: str, _at: columns.Leaf, value: Any) -> Any:
        return _edited_video(stored, name, value, edits)

    for column in columns.columns_of(leaves):
        cells = [
            columns.with_videos_changed(f"{row}:{column}", (column,), cell, leaves, edited)
            for row, cell in zip(rows, table[column].to_pylist(), strict=True)
        ]
        array = pyarrow.array(cells, table[column].type)
        table = table.set_column(table.column_names.index(column), table.field(column), array)
    return table


def _edited_video(stored: StoredFile, name: str, value: Any, edits: Edits) -> Any:
    """Return the video, or its replacement. One that only names a file gets that file's bytes."""
    if columns.is_null(value):
        return value
    with parquet.content_of(stored, value) as source, tempfile.SpooledTemporaryFile(_SPOOL_BYTES) as original:
        shutil.copyfileobj(source, original)
        with edits.content_of(name, original) as content:
            data = content.read()
    return {**value, "bytes": data} if isinstance(value, dict) else data


def new_parquet_names(staying: Collection[str], leaving: Collection[str]) -> dict[str, str]:
    """Return each cell's name in the rewritten file, where its row has moved up past those that left."""
    gone = sorted(_rows_of(leaving))
    parts = {name: name.partition(":") for name in staying}
    return {
        name: f"{int(row) - bisect.bisect(gone, int(row))}:{column}"
        for name, (row, _, column) in parts.items()
    }


def _rows_of(names: Iterable[str]) -> set[int]:
    return {int(row) for name in names if (row := name.partition(":")[0]).isdecimal()}
