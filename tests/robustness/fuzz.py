"""Fuzz one of the parsers that vidcheck wrote. Needs atheris.

python tests/robustness/fuzz.py NAME -max_total_time=600, for any `parse_NAME` below.
"""

import contextlib
import io
import os
import sys
import tarfile
import tempfile
from pathlib import Path


@contextlib.contextmanager
def saved(data, name):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        yield path


def parse_nal(data):
    from vidcheck.media import nal
    from vidcheck.media.frame_numbers import FrameNumbers
    from vidcheck.media.parameter_sets import first_parameter_set

    for codec in ("h264", "hevc"):
        for prefix_bytes in {nal.length_prefix_bytes(codec, data), 0, 4}:
            nal.read_keyframe(codec, data, prefix_bytes)
            nal.has_picture(codec, data, prefix_bytes)
        first_parameter_set(
            codec, [*nal.header_units(codec, data), bytes([{"h264": 7, "hevc": 66}[codec]]) + data]
        )
    numbers = FrameNumbers(data)
    for packet in data.split(b"\xff\xff"):
        numbers.follows_gap(packet, len(packet) % 4 == 0, len(packet))


def parse_lists(data):
    from vidcheck.errors import UsageError
    from vidcheck.sources.addresses import Address
    from vidcheck.sources.lists.rows import Resolver
    from vidcheck.sources.lists.text import ListText
    from vidcheck.sources.lists.video_list import VideoList
    from vidcheck.system.shared_memory import anonymous_file

    with open(anonymous_file(), "wb", buffering=0) as file, contextlib.suppress(UsageError):
        file.write(data)
        resolver = Resolver("/base", lambda path: len(os.fsencode(str(path))) % 2 == 0, lambda _: [])
        video_list = VideoList.read(ListText(f"/proc/self/fd/{file.fileno()}", "list"), "list", resolver)
        listed = video_list.open()
        rows = list(listed.rows())
        for row in rows:
            assert all(
                "\0" not in path.base and os.fsencode(path.base) for path, _ in video_list.unit_of(row).videos
            )
        swapped = (
            listed.swapped(row, dict.fromkeys(row.paths, Address("/new.mp4"))) if row.paths else row
            for row in rows
        )
        listed.write(filter(None, swapped), io.BytesIO())


def parse_containers(data):
    from vidcheck.media.containers import is_cut_short, matroska_states_rate

    with saved(data, "video") as path:
        matroska_states_rate(str(path), 0)
        for container in ("matroska", "avi", "flv"):
            is_cut_short(str(path), container)


def parse_tar(data):
    from vidcheck.errors import SourceChangedError
    from vidcheck.sources.archives.formats import TAR
    from vidcheck.sources.archives.listing import Listings
    from vidcheck.sources.archives.rewriting import Edits
    from vidcheck.sources.storage.stored_files import StoredFile

    with saved(data, "shard.tar") as path:
        listing = Listings().read(StoredFile(str(path)))
        TAR.samples(listing.names, listing.sidecars)
        with contextlib.suppress(SourceChangedError):
            TAR.rewrite(StoredFile(str(path)), Edits({}, {}, listing.names, is_damaged=True), io.BytesIO())


def parse_shard_descriptions(data):
    from vidcheck.sources.archives.indexes import ShardDescriptions
    from vidcheck.sources.storage.stored_files import StoredFile

    with saved(tarfile.TarInfo("a.mp4").tobuf() + bytes(1024), "s.tar") as shard:
        (shard.parent / ".nv-meta").mkdir()
        descriptions = ShardDescriptions([str(shard)], StoredFile)
        for name in ("s.idx", "sizes.json", ".nv-meta/.info.yaml", ".nv-meta/split.yaml"):
            (path := shard.parent / name).write_bytes(data)
            if description := descriptions.of(StoredFile(str(path))):
                description.rebuild(lambda address: address, io.BytesIO())


def parse_lerobot(data):
    """info.json, a zero byte, and then episodes.jsonl."""
    from vidcheck.errors import UsageError
    from vidcheck.sources.lerobot.metadata import read_dataset
    from vidcheck.sources.storage.stored_files import StoredFile

    info, _, episodes = data.partition(b"\0")
    with saved(info, "meta/info.json") as path, contextlib.suppress(UsageError):
        path.with_name("episodes.jsonl").write_bytes(episodes)
        read_dataset(str(path.parent.parent), StoredFile)


def parse_settings(data):
    from vidcheck.cli.settings_file import read_settings
    from vidcheck.errors import UsageError
    from vidcheck.sources.addresses import Address

    with saved(data, "vidcheck.toml") as path, contextlib.suppress(UsageError):
        found = read_settings(str(path))
        rules = found.rules(found.values.get("exclude", ()), ())
        rules.excludes("a/b.tar#c.mp4", Address("/a/b.tar", "c.mp4"))
        rules.ignored_codes("a.mp4", Address("/a.mp4"))


def parse_cuda(data):
    from vidcheck.commands.doctor.cuda_binaries import compiled_units

    compiled_units(data)
    compiled_units(b"\x50\xed\x55\xba\x01\x00\x10\x00" + len(data).to_bytes(8, "little") + data)


def parse_frames(data):
    from vidcheck.errors import BadFileError
    from vidcheck.media.frame_files import JPEG_START, PNG_START, stated_shape

    for start in (b"", PNG_START, JPEG_START):
        with contextlib.suppress(BadFileError):
            stated_shape(start + data)


def parse_edit_lists(data):
    from vidcheck.commands.repro.edit_lists import is_fragmented, read_edits

    def boxed(name, content):
        return (8 + len(content)).to_bytes(4) + name + content

    header, _, table = data.partition(b"\xff")
    track = boxed(b"trak", boxed(b"edts", boxed(b"elst", table)))
    for content in (data, boxed(b"moov", data), boxed(b"moov", boxed(b"mvhd", header) + track)):
        with saved(content, "video.mp4") as path:
            is_fragmented(str(path))
            read_edits(str(path), 0)


def parse_job_lists(data):
    from vidcheck.commands.stuck.lists import lines_naming

    with saved(data.replace(b"\xff", b"a.mp4"), "list.txt") as path:
        lines_naming("/videos/a.mp4", str(path), ["/videos"])


def parse_loader_options(data):
    from vidcheck.errors import UsageError
    from vidcheck.results import settings
    from vidcheck.system.encoding import to_json

    for start in ("", "a=", "a=1, b="):
        with contextlib.suppress(UsageError):
            to_json(settings.parse_loader_options([start + os.fsdecode(data.replace(b"\0", b""))]))


def parse_samplings(data):
    """The fields of a row for a video-language model."""
    for key in (b"fps", b"nframes", b"max_frames", b"video_start"):
        parse_lists(b'{"video": "a.mp4", "' + key + b'": ' + data + b"}")


def parse_watch_events(data):
    """The arguments of one call to a reader, and then any further lines of the log."""
    from vidcheck.checks.watched.findings import describe_call, error_findings
    from vidcheck.commands.watch.recording import Recording

    arguments, _, rest = data.partition(b"\n")
    opening = b'"video":{"library":"decord","python":"p","path":"/a.mp4"}'
    lines = [b'{"event":"call","reader":"r","method":"open",%b}' % opening, b'{"event":"return","value":9}']
    for method in (b"get_batch", b"set", b"skip_frames", b"get_frames_in_range", b"get_frames_played_at"):
        lines.append(b'{"event":"call","reader":"r","method":"%b","arguments":[%b]}' % (method, arguments))
        lines.append(b'{"event":"return","error":"IndexError: "}')
    with contextlib.closing(Recording(1)) as recording:
        (recording.kept_dir.parent / "events.jsonl").write_bytes(b"\n".join([*lines, rest, b""]))
        recording.end(was_stopped=False)
        for path in recording.paths():
            sessions = recording.watched(path).sessions
            list(error_findings(sessions, 9, ""))
            for session in sessions:
                list(map(describe_call, session.steps()))


if __name__ == "__main__":
    import atheris

    parse = globals()[f"parse_{sys.argv.pop(1)}"]
    with atheris.instrument_imports(include=["vidcheck"]):
        parse(b"")
    atheris.Setup(sys.argv, parse)
    atheris.Fuzz()
