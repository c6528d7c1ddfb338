"""Which GPU architectures a compiled file holds code for. Any bytes are safe to pass."""

import mmap
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

_MAGIC = b"\x50\xed\x55\xba\x01\x00\x10\x00"  # with version 1 and a header of 16 bytes
_ENTRY = struct.Struct(
    "<H2xIQ12xI8xQ8xQ"
)  # kind, header bytes, payload bytes, architecture, flags, full bytes
_PTX, _MACHINE_CODE = 1, 2
_SUFFIX_FLAGS = {0x100000: "a", 0x200000: "f"}
# The linker adds an image without kernels, of about 1,500 bytes; one trivial kernel takes about 3,000.
_MAX_EMPTY_IMAGE_BYTES = 2000

Capability = tuple[int, int]


class Code(NamedTuple):
    capability: Capability
    is_ptx: bool = False
    suffix: str = ""  # "a" for that architecture alone, "f" for its family

    def __str__(self) -> str:
        return f"{'compute' if self.is_ptx else 'sm'}_{self.capability[0]}{self.capability[1]}{self.suffix}"

    def runs_on(self, gpu: Capability) -> bool:
        """Say whether this code runs on a GPU of that capability.

        Machine code runs on later GPUs of its major version. The driver compiles PTX for any later one.
        """
        if self.suffix == "a":
            return gpu == self.capability
        return gpu >= self.capability and (gpu[0] == self.capability[0] or (self.is_ptx and not self.suffix))


def parse_codes(text: str) -> frozenset[Code]:
    """Return the codes that a text names, such as sm_86 and compute_90a."""
    names = re.findall(r"(sm|compute)_(\d+)(\d)([af]?)", text)
    return frozenset(
        Code((int(major), int(minor)), kind == "compute", suffix) for kind, major, minor, suffix in names
    )


def compiled_units(data: bytes | mmap.mmap) -> set[frozenset[Code]]:
    """Return the codes that each source file with kernels was compiled to.

    They can differ from file to file, and a GPU needs code from every one.
    """
    units, start = set(), data.find(_MAGIC)
    while 0 <= start <= len(data) - 16:
        end = start + 16 + int.from_bytes(data[start + 8 : start + 16], "little")
        entries = list(_read_entries(data, start + 16, end)) if end <= len(data) else []
        images = [has_kernels for code, has_kernels in entries if not code.is_ptx]
        if entries and (any(images) or not images):
            units.add(frozenset(code for code, _ in entries))
        start = data.find(_MAGIC, end if entries else start + 1)
    return units


def _read_entries(data: bytes | mmap.mmap, position: int, end: int) -> Iterator[tuple[Code, bool]]:
    while position + _ENTRY.size <= end:
        kind, header_bytes, payload_bytes, architecture, flags, full_bytes = _ENTRY.unpack_from(
            data, position
        )
        payload, position = position + header_bytes, position + header_bytes + payload_bytes
        if header_bytes < _ENTRY.size or position > end:
            return
        if kind in (_PTX, _MACHINE_CODE) and 10 <= architecture < 1000:
            is_plain = data[payload : payload + 4] == b"\x7fELF"
            has_kernels = (
                data.find(b".text.", payload, position) >= 0
                if is_plain
                else not 0 < full_bytes <= _MAX_EMPTY_IMAGE_BYTES
            )
            suffix = next((letter for flag, letter in _SUFFIX_FLAGS.items() if flags & flag), "")
            yield Code(divmod(architecture, 10), kind == _PTX, suffix), has_kernels
