"""The archive formats. All that differs between them is in this table."""

from collections.abc import Callable, Collection, Generator, Sequence
from typing import BinaryIO, NamedTuple

from vidcheck.sources.addresses import PARQUET_ENDINGS, TAR_ENDINGS
from vidcheck.sources.archives import rewriting, samples
from vidcheck.sources.archives.entries import Entry
from vidcheck.sources.archives.parquet import parquet_entries
from vidcheck.sources.archives.tar import tar_entries
from vidcheck.sources.storage.stored_files import StoredFile
from vidcheck.sources.storage.urls import name_of


class ArchiveFormat(NamedTuple):
    endings: tuple[str, ...]
    # Its members in order. Those before the one that is named may be passed over.
    entries: Callable[[StoredFile, str | None], Generator[Entry, None, None]]
    # From the names of its videos and of its other members, the sample that each belongs to.
    samples: Callable[[Sequence[str], Sequence[str]], dict[str, str]]
    rewrite: Callable[[StoredFile, rewriting.Edits, BinaryIO], None]
    # From the members that stay and those that leave, the names that the first have afterwards.
    new_names: Callable[[Collection[str], Collection[str]], dict[str, str]]
    damage_can_split_a_sample: bool = False


TAR = ArchiveFormat(
    TAR_ENDINGS,
    tar_entries,
    samples.tar_samples,
    rewriting.rewrite_tar,
    rewriting.new_tar_names,
    damage_can_split_a_sample=True,
)
PARQUET = ArchiveFormat(
    PARQUET_ENDINGS,
    parquet_entries,
    samples.parquet_samples,
    rewriting.rewrite_parquet,
    rewriting.new_parquet_names,
)


def format_of(address: str) -> ArchiveFormat | None:
    """Return the format that the ending of this address stands for, if it is an archive's."""
    name = name_of(address).lower()
    return next((one for one in (TAR, PARQUET) if name.endswith(one.endings)), None)


def archive_format(stored: StoredFile) -> ArchiveFormat:
    """Return the format of a file that is known to be an archive."""
    found = format_of(stored.address)
    assert found is not None, stored.address
    return found


def is_parquet(address: str) -> bool:
    return format_of(address) is PARQUET
