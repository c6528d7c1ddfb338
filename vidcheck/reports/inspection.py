"""One video index by index, as text."""

from collections.abc import Iterator

from vidcheck.checks.video.inspection import InspectedIndex, Inspection
from vidcheck.reports.item_text import describe
from vidcheck.reports.text import heading, table
from vidcheck.results.records import LoaderResult
from vidcheck.system.shell import printable

_COLUMNS = ["index", "pts", "key", "reference", "loader", "PSNR", "in order", "after a seek", ""]
_LEGEND = (
    "index: the frame that was asked for. pts: its timestamp, in the file's own units.",
    "key: K is a keyframe, and k is one that is not IDR, so decoding cannot always start there.",
    "reference, loader: checksums of the two pictures in order. PSNR: how close they are, in dB.",
    "in order, after a seek: what came back. It is blank where no seek was tried. << marks a fault.",
)
_MAX_FAULTY_ROWS = 30


def inspection_lines(inspection: Inspection, shows_all: bool) -> Iterator[str]:
    record, has_table = inspection.record, False
    yield from describe(record, notes=True)
    if video := record.video:
        yield f"    {video.codec} {video.width}x{video.height} {video.pixel_format}, {record.frames} frames"
    results = {result.id: result for result in record.loaders}
    for loader_id, rows in inspection.tables.items():
        faulty = [row for row in rows if row.is_faulty]
        yield from _describe_loader(results[loader_id], len(faulty), len(rows))
        shown = rows if shows_all else faulty[:_MAX_FAULTY_ROWS]
        if shown:
            yield from table([_COLUMNS, *map(_cells, shown)], right_aligned={0, 1, 5})
            has_table = True
        if shows_all:
            yield f"probes: {' '.join(results[loader_id].probes) or 'none'}"
        elif len(faulty) > len(shown):
            yield f"  … and {len(faulty) - len(shown):,} more faulty ones"
    if has_table:
        yield from ("", *_LEGEND)
    if inspection.tables and not shows_all:
        yield "--all shows every index."


def _describe_loader(result: LoaderResult, faulty_indices: int, indices: int) -> Iterator[str]:
    gpu = f" ({result.gpu})" if result.gpu else ""
    name = printable(f"{result.id} {result.version or ''} on the {(result.device or '').upper()}{gpu}")
    yield ""
    yield f"{heading(name)}: {result.outcome}, with {faulty_indices:,} of {indices:,} indices faulty"
    yield f"converts as: {result.conversion or 'unknown'}"


def _cells(row: InspectedIndex) -> list[str]:
    return [
        str(row.frame_index),
        "-" if row.pts is None else str(row.pts),
        _mark_keyframe(row),
        "-" if row.expected is None else f"{row.expected:016x}",
        "-" if row.delivered is None else f"{row.delivered:016x}",
        _format_psnr(row),
        row.in_order or "nothing",
        row.after_seek or "",
        "<<" if row.is_faulty else "",
    ]


def _mark_keyframe(row: InspectedIndex) -> str:
    if row.is_non_idr:
        return "k"
    return "K" if row.is_keyframe else ""


def _format_psnr(row: InspectedIndex) -> str:
    if row.psnr_db is not None:
        return f"{row.psnr_db:.1f}"
    return "-" if row.expected is None or row.delivered is None else "equal"
