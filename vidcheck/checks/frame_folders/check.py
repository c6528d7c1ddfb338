"""Check one folder of numbered frames. Runs in a worker."""

import os
import statistics

import xxhash
from msgspec.structs import replace

from vidcheck.checks.compare.fitting import ReferenceFrame
from vidcheck.checks.frame_folders.decoder_run import DecoderRun
from vidcheck.checks.frame_folders.series import (
    FrameFault,
    fault_findings,
    numbering_findings,
    orientation_findings,
    series_of,
    shape_faults,
)
from vidcheck.errors import BadFileError, OverLimitError
from vidcheck.loaders.context import CheckContext
from vidcheck.media.frame_files import ImageShape, decode_frame, read_past_cache, stated_shape
from vidcheck.media.opening import regular_file
from vidcheck.media.tags import AS_STORED, read_orientation
from vidcheck.results.records import (
    NOT_DECODED,
    FileInfo,
    Finding,
    Record,
    VideoInfo,
    damage_of,
    not_checked,
    with_findings,
)
from vidcheck.sources.folders import is_frame_name
from vidcheck.sources.items import Item

_MAX_FILE_BYTES = 1 << 30


def check_folder(context: CheckContext, item: Item) -> Record:
    record = Record(kind=item.kind, path=item.key, status="unchecked")
    try:
        context.beat("read", None)
        with item.made_local() as path:
            return _Folder(context, path, _list_frame_names(path)).check(record)
    except BadFileError as error:
        return with_findings(record, [replace(damage_of(error), stage=None)])
    except OverLimitError as error:
        return with_findings(record, [not_checked(str(error))])
    except (OSError, MemoryError) as error:
        return with_findings(record, [not_checked(f"the machine failed, not the frames: {error!r}")])


def _list_frame_names(path: str) -> list[str]:
    try:
        names = list(filter(is_frame_name, os.listdir(path)))
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        code = "missing" if isinstance(error, FileNotFoundError) else "unreadable"
        raise BadFileError(code, error.strerror or "") from None
    if not names:
        raise BadFileError("no-video", "it holds no PNG or JPEG")
    return names


class _Folder:
    def __init__(self, context: CheckContext, path: str, names: list[str]) -> None:
        self._context, self._path, self._series = context, path, series_of(names)
        self._runs = [DecoderRun(one, context.settings) for one in context.supervisors]
        self._numbers = {name: number for series in self._series for name, number in series.items()}
        self._turned: dict[str, str] = {}
        self._faults: list[FrameFault] = []
        self._shapes: dict[str, ImageShape] = {}
        self._digests: dict[str, str] = {}
        self._bytes = 0
        self._was_cached = False

    def check(self, record: Record) -> Record:
        findings: list[Finding] = []
        for series in self._series:
            for name in series:
                self._check_file(name)
            self._faults += shape_faults(series, self._shapes)
            findings += numbering_findings(series, self._series[0])
        findings += fault_findings(self._faults, self._numbers)
        findings += orientation_findings(self._turned, self._numbers)
        results = [run.result() for run in self._runs]
        findings += [finding for run in self._runs for finding in run.findings(self._numbers)]
        if self._context.settings.quick:
            findings.append(Finding(code=NOT_DECODED, severity="note", message="no frame was decoded"))
        if self._was_cached and self._context.settings.reads > 1:
            message = (
                "this storage allows no direct reads, so the page cache was only asked to forget each file"
            )
            findings.append(Finding(code="cached-reads", severity="note", message=message))
        digest = xxhash.xxh3_128_hexdigest(ascii(sorted(self._digests.items())).encode())
        file = FileInfo(bytes=self._bytes, digest=digest, frame_digests=self._digests)
        frames = list(self._series[0])
        shapes = [self._shapes[name] for name in frames if name in self._shapes]
        width, height, _ = statistics.mode(shapes) if shapes else (0, 0, 0)
        codec = "png" if frames[0].lower().endswith(".png") else "mjpeg"
        video = VideoInfo(codec=codec, width=width, height=height, frames_from_packets=len(frames))
        record = replace(record, frames=len(frames), file=file, video=video, loaders=tuple(results))
        return with_findings(record, findings)

    def _check_file(self, name: str) -> None:
        path, reads = os.path.join(self._path, name), self._context.settings.reads
        self._context.beat("read", self._numbers[name])
        try:
            if regular_file(path).st_size > _MAX_FILE_BYTES:
                raise OverLimitError(f"{name} is past the limit of {_MAX_FILE_BYTES >> 20:,} MB for a frame")
        except BadFileError as error:
            self._faults.append(FrameFault("undecodable-frame", name, str(error)))
            return
        with open(path, "rb") as file:
            data = file.read()
        self._digests[name], self._bytes = xxhash.xxh3_64_hexdigest(data), self._bytes + len(data)
        reference, damage = None, None
        try:
            self._shapes[name] = shape = stated_shape(data)
            if not self._context.settings.quick:
                frame = decode_frame(data, shape)
                reference = ReferenceFrame(frame, AS_STORED)
                if (orientation := read_orientation(frame)) != AS_STORED:
                    self._turned[name] = str(orientation)
        except BadFileError as error:
            damage, reads = error, max(reads, 2)  # no file is blamed on one read
        differing = sum(self._read_again(path) != data for _ in range(reads - 1))
        if differing:
            text = (
                f"{differing} of {reads - 1} further reads gave different bytes, so the storage is at fault"
            )
            self._faults.append(FrameFault("unstable-read", name, text))
            return
        if damage:
            self._faults.append(FrameFault(damage.code, name, f"{damage}, the same in {reads} reads"))
        for run in self._runs:
            run.compare(path, reference, self._shapes.get(name), damage.code if damage else None)

    def _read_again(self, path: str) -> bytes:
        self._context.beat("read", None)
        data, was_direct = read_past_cache(path)
        if not was_direct:
            self._was_cached = True
        return data
