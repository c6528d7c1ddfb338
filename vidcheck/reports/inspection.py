"""One video index by index, as text."""

from collections.abc import Iterator

from vidcheck.plumbing.shell import printable
from vidcheck.reports.item_text import describe
from vidcheck.reports.text import heading, table
from vidcheck.video.inspection import InspectedIndex, Inspection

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
    for loader_id, rows in inspection.tables.items():
        result = next(result for result in record.loaders if result.id == loader_id)
        faulty = list(filter(_is_faulty, rows))
        name = printable(f"{result.id} {result.version or ''} on the {(result.device or '').upper()}")
        yield from (
            "",
            f"{heading(name)}: {result.outcome}, with {len(faulty):,} of {len(rows):,} indices faulty",
        )
        yield f"converts as: {result.conversion or 'unknown'}"
        if shown := rows if shows_all else faulty[:_MAX_FAULTY_ROWS]:
            yield from table([_COLUMNS, *map(_cells, shown)], right_aligned={0, 1, 5})
            has_table = True
        if shows_all:
            yield f"probes: {' '.join(result.probes) or 'none'}"
        elif len(faulty) > len(shown):
            yield f"  … and {len(faulty) - len(shown):,} more faulty ones"
    yield from ("", *_LEGEND) if has_table else ()
    yield from ["--all shows every index."] * (bool(inspection.tables) and not shows_all)


def _is_faulty(row: InspectedIndex) -> bool:
    right = f"frame {row.frame_index}"
    return row.in_order != right or row.after_seek not in (None, right) or row.expected is None


def _cells(row: InspectedIndex) -> list[str]:
    compared = row.expected is not None and row.delivered is not None
    return [
        str(row.frame_index),
        "-" if row.pts is None else str(row.pts),
        "k" if row.is_non_idr else "K" if row.is_keyframe else "",
        "-" if row.expected is None else f"{row.expected:016x}",
        "-" if row.delivered is None else f"{row.delivered:016x}",
        f"{row.psnr_db:.1f}" if row.psnr_db is not None else "equal" if compared else "-",
        row.in_order or "nothing",
        row.after_seek or "",
        "<<" * _is_faulty(row),
    ]
