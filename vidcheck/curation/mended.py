"""Which mended file there is for a record."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from vidcheck.results.records import Record
from vidcheck.results.repairs import Repair, read_receipt
from vidcheck.system.files import file_digest

RepairOf = Callable[[Record], Repair | None]


def no_repair(_: Record) -> None:
    """Stand for a corpus of which nothing was mended."""


def repair_in(fixed_dir: Path, record: Record) -> Repair | None:
    """Return the repair in a folder of `fix`, if it is of these bytes and is still what was proved."""
    receipt = read_receipt(fixed_dir, record.path)
    if receipt is None or not receipt.repair.fixed or not receipt.is_proof_for(record):
        return None
    has_wrong_time = any(
        finding.code == "wrong-time" and not finding.ignored and not finding.is_loaders_own
        for finding in record.findings
    )
    if has_wrong_time and receipt.repair.fps is None:
        return None  # it was made for another fault, and has the same uneven times
    output = fixed_dir.absolute() / receipt.output_name
    if not output.is_file() or file_digest(output) != receipt.output_digest:
        return None
    return replace(receipt.repair, output=str(output))
