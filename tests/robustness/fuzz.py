"""Fuzz one of the parsers that vidcheck wrote. Needs atheris.

python tests/robustness/fuzz.py nal|lists|cuda|frames -max_total_time=600
"""

import contextlib
import io
import os
import sys


def parse_nal(data):
    from vidcheck.media import nal
    from vidcheck.media.frame_numbers import FrameNumbers

    for codec in ("h264", "hevc"):
        for prefix_bytes in {nal.length_prefix_bytes(codec, data), 0, 4}:
            nal.read_keyframe(codec, data, prefix_bytes)
            nal.has_picture(codec, data, prefix_bytes)
    nal.h264_is_monochrome(data)
    numbers = FrameNumbers(data)
    for packet in data.split(b"\xff\xff"):
        numbers.follows_gap(packet, len(packet) % 4 == 0, len(packet))


def parse_lists(data):
    from vidcheck.errors import UsageError
    from vidcheck.machine.shared_memory import anonymous_file
    from vidcheck.sources import expectations
    from vidcheck.sources.lists.detection import open_list
    from vidcheck.sources.lists.rows import Resolver
    from vidcheck.sources.lists.text import ListText

    with open(anonymous_file(), "wb", buffering=0) as file, contextlib.suppress(UsageError):
        file.write(data)
        resolver = Resolver("/base", lambda path: len(os.fsencode(path)) % 2 == 0, lambda _: [])
        listed = open_list(ListText(f"/proc/self/fd/{file.fileno()}", "list"), resolver)
        rows = list(listed.rows())
        meaning = expectations.guess_meaning(rows)
        for row in rows:
            expectations.expectation_of(row, meaning)
            assert all("\0" not in path and os.fsencode(path) for path in row.paths)
        swapped = (
            listed.swapped(row, dict.fromkeys(row.paths, "/new.mp4")) if row.paths else row for row in rows
        )
        listed.write(filter(None, swapped), io.BytesIO())


def parse_cuda(data):
    from vidcheck.doctor.cuda_binaries import compiled_units

    compiled_units(data)
    compiled_units(b"\x50\xed\x55\xba\x01\x00\x10\x00" + len(data).to_bytes(8, "little") + data)


def parse_frames(data):
    from vidcheck.errors import BadFileError
    from vidcheck.media.frame_files import JPEG_START, PNG_START, stated_shape

    for start in (b"", PNG_START, JPEG_START):
        with contextlib.suppress(BadFileError):
            stated_shape(start + data)


if __name__ == "__main__":
    import atheris

    parse = globals()[f"parse_{sys.argv.pop(1)}"]
    with atheris.instrument_imports(include=["vidcheck"]):
        parse(b"")
    atheris.Setup(sys.argv, parse)
    atheris.Fuzz()
