"""Where the samples of a tar shard lie, as DALI and Energon write it down."""

import itertools
import re
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vidcheck.errors import BadFileError
from vidcheck.sources.archives import tar
from vidcheck.sources.storage.stored_files import StoredFile

_BLOCK_BYTES = 512
_ENERGON_NAME = re.compile(r"(?!__[^/]*__(?:$|/))((?:.*/|)[^.]+)\.([^/]*)$")
_DALI_VERSIONS = (b"v1.1", b"v1.2")


class Member(NamedTuple):
    name: str
    header_offset: int
    data_offset: int
    size_bytes: int


class ShardLayout(NamedTuple):
    members: list[Member]  # the regular files
    end_offset: int
    is_whole: bool


class Sample(NamedTuple):
    key: str
    parts: list[tuple[str, Member]]  # each with its extension

    @property
    def offset(self) -> int:
        return self.parts[0][1].header_offset


def layout_of(shard: StoredFile) -> ShardLayout:
    """Read a shard's headers, up to any damage. Raises OSError."""
    members, end_offset = [], 0
    try:
        for _, header in tar.members(shard):
            end_offset = header.offset_data
            if header.isreg():
                members.append(Member(header.name, header.offset, header.offset_data, header.size))
                end_offset += header.size + -header.size % _BLOCK_BYTES
    except BadFileError:
        return ShardLayout(members, end_offset, is_whole=False)
    return ShardLayout(members, end_offset, is_whole=True)


def energon_samples(layout: ShardLayout) -> list[Sample]:
    """Group the members as Energon does, which is also how the webdataset library counts them."""
    matches = ((_ENERGON_NAME.match(member.name), member) for member in layout.members)
    return _grouped((match[1], match[2], member) for match, member in matches if match)


def sample_offsets(layout: ShardLayout) -> list[int]:
    """Return where each of Energon's samples starts, and then where the last one ends."""
    return [*(sample.offset for sample in energon_samples(layout)), layout.end_offset]


def index_like(old_index: bytes, layout: ShardLayout) -> bytes:
    """Return a shard's index in the format of another: that of DALI's `wds2idx`, or else Energon's."""
    if old_index.startswith(_DALI_VERSIONS):
        return _dali_index(layout, version=old_index[:4].decode())
    offsets = sample_offsets(layout)
    return struct.pack(f"<{len(offsets)}Q", *offsets)


def is_index_of(index: bytes, layout: ShardLayout) -> bool:
    """Return whether this is the shard's whole index, and not a stale one or a choice of its samples.

    Of a damaged shard, only the part before the damage can be compared.
    """
    expected = index_like(index, layout)
    if index.startswith(_DALI_VERSIONS):
        if layout.is_whole:
            return index.split() == expected.split()
        fields = expected.split()[2:]  # after the version and the count
        return index.split()[2 : 2 + len(fields)] == fields
    if layout.is_whole:
        return index == expected
    return len(index) % 8 == 0 and index.startswith(expected[:-8] or bytes(8))


def _dali_index(layout: ShardLayout, version: str) -> bytes:
    samples = _grouped(_dali_parts(layout.members))
    lines = [f"{version} {len(samples)}"]
    for sample in samples:
        fields = []
        for extension, member in sample.parts:
            fields += [extension, str(member.data_offset), str(member.size_bytes)]
            if version != "v1.1":
                fields.append(member.name)
        lines.append(" ".join(fields))
    return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")


def _dali_parts(members: Iterable[Member]) -> Iterator[tuple[str, str, Member]]:
    for member in members:
        # Without a dot this is -1, and `wds2idx` too then takes the whole name for the extension.
        dot = member.name.find(".", member.name.rfind("/") + 1)
        key = member.name[:dot]
        if key and not key.endswith("/"):
            yield key, member.name[dot + 1 :], member


def _grouped(parts: Iterable[tuple[str, str, Member]]) -> list[Sample]:
    return [
        Sample(key, [(extension, member) for _, extension, member in neighbours])
        for key, neighbours in itertools.groupby(parts, key=lambda part: part[0])
    ]
