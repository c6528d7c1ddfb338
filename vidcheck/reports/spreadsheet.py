"""A row for each item, as CSV or as Parquet."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple, get_args

from vidcheck.curation.readiness import Prospect, Readiness
from vidcheck.errors import CannotCheckError
from vidcheck.reports.item_text import command_line
from vidcheck.reports.summary import code_and_basis
from vidcheck.results.decisions import Drop
from vidcheck.results.journal import Answers
from vidcheck.results.records import MIX, Record, SoundTrack, VideoInfo
from vidcheck.run.merged import MergedRuns
from vidcheck.sources.addresses import Address
from vidcheck.system.shell import as_cell, printable

_ROWS_PER_GROUP = 5000


class Row(NamedTuple):
    """The columns, in their order. New ones go at the end, since people count on their places."""

    path: str
    status: str
    frames: int | None
    codec: str | None
    width: int | None
    height: int | None
    loaders: list[str]
    findings: list[str]
    causes: list[str]
    message: str | None
    fix: str | None
    gpu: list[str]
    duration_seconds: float | None
    fps: float | None
    time_error_seconds: float | None
    sound_tracks: int | None
    sound_codec: str | None
    sound_rate: int | None
    sound_channels: int | None
    sound_start_offset_seconds: float | None
    sound_end_offset_seconds: float | None
    sound_gaps: int | None
    sound_gap_seconds: float | None
    ready: bool | None  # None for what is no video, such as a failure of `--together`
    prospect: str | None
    why_not_ready: str | None
    archive: str | None
    member: str | None


def rows_of(runs: MergedRuns, answers: Answers) -> Iterator[Row]:
    """Yield a row for each item and each mix of some runs."""
    has_videos = any(one.settings.kind == "video" for one in runs.manifests[-1:])
    readiness = Readiness(runs, answers) if has_videos else None
    for record in runs.items_and_mixes():
        found = [one for one in record.findings if one.severity != "note" or record.status == "unchecked"]
        video, sound = record.video, record.sound[0] if record.sound else None
        prospect, why_not = _prospect_and_reason(record, readiness)
        member = Address.of_key(runs.root, record.path).member if record.kind != MIX else None
        yield Row(
            path=record.path,
            status=record.status,
            frames=record.frames,
            loaders=[f"{result.id}={result.outcome}" for result in record.loaders],
            findings=list(dict.fromkeys(map(code_and_basis, found))),
            causes=list(dict.fromkeys(finding.cause for finding in found if finding.cause)),
            message=found[0].message if found else None,
            fix=command_line(record.fix) if record.fix else None,
            gpu=list(dict.fromkeys(result.gpu for result in record.loaders if result.gpu)),
            sound_tracks=None if record.sound is None else len(record.sound),
            ready=None if prospect is None else prospect == Prospect.READY,
            prospect=prospect and prospect.value,
            why_not_ready=why_not,
            archive=None if member is None else record.path.removesuffix(f"#{member}"),
            member=member,
            **{column: getattr(video, column, None) for column in _VIDEO_COLUMNS},
            **{f"sound_{name}": getattr(sound, name, None) for name in _SOUND_FIELDS},
        )


_VIDEO_COLUMNS = [name for name in VideoInfo.__struct_fields__ if name in Row._fields]
_SOUND_FIELDS = [name for name in SoundTrack.__struct_fields__ if f"sound_{name}" in Row._fields]


def _prospect_and_reason(record: Record, readiness: Readiness | None) -> tuple[Prospect | None, str | None]:
    outlook = readiness.outlook_of(record) if readiness else None
    if outlook is None:
        return None, None
    if isinstance(outlook.decision, Drop):
        return outlook.prospect, str(outlook.decision)
    if outlook.prospect == Prospect.READY:
        return outlook.prospect, None
    fault = next((one for one in record.findings if one.severity != "note"), None)
    return outlook.prospect, f"{code_and_basis(fault)}: {fault.message}" if fault else "of another codec"


def csv_lines(rows: Iterable[Row]) -> Iterator[str]:
    yield ",".join(Row._fields) + "\r\n"
    buffer = io.StringIO()
    # Quoted, or a spreadsheet that splits at semicolons would start a cell inside a name.
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow(map(_csv_cell, Row._fields, row))
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()


def _csv_cell(column: str, value: object) -> object:
    if isinstance(value, list):
        value = (" " if column == "loaders" else ", ").join(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    return as_cell(value) if isinstance(value, str) and value else value


def write_parquet(rows: Iterator[Row], output: BinaryIO) -> None:
    """Write the rows with the types that `Row` gives its columns."""
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise CannotCheckError("--format parquet needs pyarrow: pip install 'vidcheck[parquet]'") from None
    types = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    schema = pa.schema(
        (name, pa.list_(pa.string()) if kind == list[str] else types[(get_args(kind) or [kind])[0]])
        for name, kind in Row.__annotations__.items()
    )
    with pq.ParquetWriter(output, schema, compression="zstd") as writer:
        while group := list(itertools.islice(rows, _ROWS_PER_GROUP)):
            writer.write_table(
                pa.table([list(map(_as_utf8, one)) for one in zip(*group, strict=True)], schema)
            )


def _as_utf8(value: object) -> object:
    """Return a value that Parquet can hold, which a file name that is not UTF-8 is not."""
    if isinstance(value, list):
        return list(map(_as_utf8, value))
    if isinstance(value, str) and not value.isascii() and any("\ud800" <= one <= "\udfff" for one in value):
        return printable(value)
    return value
