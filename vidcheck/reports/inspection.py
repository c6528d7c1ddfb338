"""One video index by index, as text."""

from collections.abc import Iterator

from vidcheck.plumbing.shell import printable
from vidcheck.reports.text import describe, heading, table
from vidcheck.video.inspection import InspectedIndex, Inspection

_COLUMNS = ["index", "pts", "key", "reference", "loader", "PSNR", "in order", "after a seek", ""]


def inspection_lines(inspection: Inspection) -> Iterator[str]:
    record = inspection.record
    for loader_id, rows in inspection.tables.items():
        result = next(result for result in record.loaders if result.id == loader_id)
        yield heading(printable(f"{result.id} {result.version or ''} on the {(result.device or '').upper()}"))
        yield f"converts as: {result.conversion or 'unknown'}"
        yield from table([_COLUMNS, *map(_cells, rows)], right_aligned={0, 1, 5})
        yield from (f"probes: {' '.join(result.probes) or 'none'}", "")
    if video := record.video:
        yield f"{video.codec} {video.width}x{video.height} {video.pixel_format}, {record.frames} frames"
    yield from describe(record, notes=True)


def _cells(row: InspectedIndex) -> list[str]:
    compared = row.expected is not None and row.delivered is not None
    right = f"frame {row.frame_index}"
    return [
        str(row.frame_index),
        "-" if row.pts is None else str(row.pts),
        "K" if row.is_keyframe else "",
        "-" if row.expected is None else f"{row.expected:016x}",
        "-" if row.delivered is None else f"{row.delivered:016x}",
        f"{row.psnr_db:.1f}" if row.psnr_db is not None else "equal" if compared else "-",
        row.in_order or "nothing",
        row.after_seek or "",
        "" if row.in_order == right and row.after_seek in (None, right) else "<<",
    ]
