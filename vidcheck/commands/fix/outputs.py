"""Where one video's copy is written, proved and kept with its receipt."""

import io
import os
import shutil
import uuid
from pathlib import Path

from msgspec.structs import replace

from vidcheck.commands.fix.tasks import FixTask
from vidcheck.loaders.context import CheckContext
from vidcheck.media.stock import Stock
from vidcheck.results.aspects import Aspect
from vidcheck.results.assessment import needs_true_rate
from vidcheck.results.records import is_depth_format
from vidcheck.results.repairs import (
    Receipt,
    Repair,
    read_receipt,
    receipt_path,
    write_receipt,
)
from vidcheck.system.files import stream_digest, write_atomically


class OutputPlace:
    """The files of one video in the folder of copies."""

    def __init__(self, context: CheckContext, task: FixTask) -> None:
        self._context, self._task = context, task
        self._record, self._request, self._dest_dir = task.record, task.request, Path(task.dest_dir)
        self._output = self._dest_dir / task.output_name
        self._timestamps = self._dest_dir / f"{task.output_name}.timestamps.csv"
        folder = receipt_path(self._dest_dir, task.record.path).with_suffix(
            f".{uuid.uuid4().hex[:8]}.partial"
        )
        self.partial = folder / task.final_name

    def earlier_repair(self) -> Repair | None:
        """Return the repair of an earlier run, if it is of the checked bytes and is still there."""
        receipt = read_receipt(self._dest_dir, self._record.path)
        if receipt is None or not self._is_current(receipt):
            return None
        self.clear_partials()
        return self._resolve_paths(receipt.repair)

    def clear_partials(self) -> None:
        """Remove this video's unfinished outputs, also those of a run that was killed."""
        for partial in (self.partial.parent, *map(Path, self._task.abandoned)):
            if partial.is_dir():
                shutil.rmtree(partial)
            else:
                partial.unlink(missing_ok=True)

    def _is_current(self, receipt: Receipt) -> bool:
        return (
            receipt.is_proof_for(self._record)
            and receipt.fingerprint == self._record.fingerprint
            and receipt.options == repr(self._request.options)
            and receipt.costs is not None
            and self._request.allowed_losses.issuperset(receipt.costs)
            and receipt.keep == self._task.keep_for(self._context.loaders, receipt.has_timed_streams)
            and not (receipt.repair.reindexed and self._task.must_keep_both(receipt.has_timed_streams))
            and (receipt.repair.fps is not None or not needs_true_rate(self._record.findings))
            and self._is_output_of(receipt)
        )

    def _is_output_of(self, receipt: Receipt) -> bool:
        """Return whether the file at the output's path is still the one of this receipt."""
        if receipt.output_name != self._task.output_name or not self._output.is_file():
            return False
        return self._context.digest_of(str(self._output)) == receipt.output_digest

    def why_occupied(self) -> str | None:
        """Say which file of the user's lies in the output's place, if one does."""
        receipt, foreign_files = read_receipt(self._dest_dir, self._record.path), []
        if os.path.lexists(self._output) and not (receipt and self._is_output_of(receipt)):
            foreign_files.append(self._output)
        if os.path.lexists(self._timestamps) and not (receipt and self._are_timestamps_of(receipt)):
            foreign_files.append(self._timestamps)
        if not foreign_files:
            return None
        return f"{foreign_files[0]} exists, and vidcheck did not write it"

    def _are_timestamps_of(self, receipt: Receipt) -> bool:
        if receipt.repair.timestamps is None or not self._timestamps.is_file():
            return False
        return receipt.timestamps_digest in (None, self._context.digest_of(str(self._timestamps)))

    def publish(
        self, repair: Repair, timestamps: bytes, original: Stock, costs: tuple[Aspect, ...]
    ) -> Repair:
        """Move the output into place. It appears last, so one that exists always has its receipt."""
        with open(self.partial, "rb") as file:
            os.fsync(file.fileno())
        receipt = Receipt(
            output_name=self._task.output_name,
            source_digest=self._record.file.digest or "",
            output_digest=self._context.digest_of(str(self.partial)),
            output_bytes=self.partial.stat().st_size,
            fingerprint=self._record.fingerprint,
            repair=repair,
            options=repr(self._request.options),
            keep=self._task.keep_for(self._context.loaders, original.refers_to_time),
            costs=costs,
            has_timed_streams=original.refers_to_time,
            has_same_depths=is_depth_format(original.scan.pixel_format),
            timestamps_digest=stream_digest(io.BytesIO(timestamps)) if repair.timestamps else None,
        )
        for earlier in (self._output, self._timestamps):  # the new receipt would not know them
            earlier.unlink(missing_ok=True)
        write_receipt(self._dest_dir, receipt)
        self._output.parent.mkdir(parents=True, exist_ok=True)
        if repair.timestamps:
            write_atomically(self._timestamps, timestamps)
        os.replace(self.partial, self._output)
        return self._resolve_paths(repair)

    def _resolve_paths(self, repair: Repair) -> Repair:
        timestamps = str(self._dest_dir / repair.timestamps) if repair.timestamps else None
        return replace(repair, output=str(self._output), timestamps=timestamps)
