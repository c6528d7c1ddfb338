"""A row of CSV for each item."""

import csv
import io
from collections.abc import Iterable, Iterator

from vidcheck.reports.item_text import command_line
from vidcheck.reports.summary import code_and_basis
from vidcheck.results.records import Record, SoundTrack
from vidcheck.system.shell import printable

_HEADER = (
    "path,status,frames,codec,width,height,loaders,findings,causes,message,fix,"
    "gpu,duration_seconds,fps,time_error_seconds,"
    "sound_tracks,sound_codec,sound_rate,sound_channels,"
    "sound_start_offset_seconds,sound_end_offset_seconds,sound_gaps,sound_gap_seconds\r\n"
)


def csv_lines(records: Iterable[Record]) -> Iterator[str]:
    yield _HEADER
    buffer = io.StringIO()
    # Quoted, or a spreadsheet that splits at semicolons would start a cell inside a name.
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    for record in records:
        writer.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in _cells(record)])
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()


def _cells(record: Record) -> list[str | float | None]:
    found = [
        finding for finding in record.findings if finding.severity != "note" or record.status == "unchecked"
    ]
    video = record.video
    return [
        record.path,
        record.status,
        record.frames,
        *((video.codec, video.width, video.height) if video else (None, None, None)),
        " ".join(f"{result.id}={result.outcome}" for result in record.loaders),
        ", ".join(dict.fromkeys(map(code_and_basis, found))),
        ", ".join(dict.fromkeys(finding.cause for finding in found if finding.cause)),
        found[0].message if found else "",
        command_line(record.fix) if record.fix else "",
        ", ".join(dict.fromkeys(result.gpu for result in record.loaders if result.gpu)),
        *((video.duration_seconds, video.fps, video.time_error_seconds) if video else (None, None, None)),
        None if record.sound is None else len(record.sound),
        *(_sound_cells(record.sound[0]) if record.sound else [None] * 7),
    ]


def _sound_cells(track: SoundTrack) -> list[str | float | None]:
    times = [track.start_offset_seconds, track.end_offset_seconds]
    return [track.codec, track.rate, track.channels, *times, track.gaps, track.gap_seconds]


def as_text(cell: str) -> str:
    """Return a cell that a spreadsheet will not run, as it does one that starts like a formula."""
    shown = printable(cell)
    return f"'{shown}" if shown.lstrip().startswith(("=", "+", "-", "@")) else shown
