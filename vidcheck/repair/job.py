"""One run of `fix`."""

import contextlib
import os
import shlex
from collections.abc import Generator, Iterator
from pathlib import Path

from vidcheck.checking.lane import Lane, LaneLostError
from vidcheck.checking.plan import Say, plan_of
from vidcheck.checking.pool import LanePool, Ready
from vidcheck.repair.orders import SOURCE_CHANGED, Order, orders
from vidcheck.results.manifests import manifest_of
from vidcheck.results.repairs import RECEIPTS_DIR, Repair
from vidcheck.results.run_folder import Run
from vidcheck.results.shell import printable
from vidcheck.sources.items import Item
from vidcheck.workers.ffmpeg import has_fps_mode, require_ffmpeg


class FixJob:
    def __init__(self, run: Run, dest_dir: Path, salvage: bool) -> None:
        self._run, self._dest_dir, self._salvage = run, dest_dir.absolute(), salvage
        self.to_mend = sum(isinstance(order, Order) for order in self._orders())
        self.without_work = 0

    def repairs(self, jobs: int | None, say: Say) -> Generator[Repair, None, None]:
        """One for every record, as they finish."""
        if not self.to_mend:
            yield from (result for result in self._orders() if isinstance(result, Repair))
            return
        require_ffmpeg()
        plan = plan_of(manifest_of(self._run.path), say)
        with LanePool(plan, min(jobs or plan.default_jobs(), self.to_mend)) as pool:
            pool.environment()
            yield from pool.map(self._mend, self._tasks())
        with contextlib.suppress(OSError):
            (self._dest_dir / RECEIPTS_DIR).rmdir()  # if nothing was written

    def script(self) -> Iterator[str]:
        """For a POSIX shell, in which single quotes keep any name as it is."""
        yield "#!/bin/sh"
        yield "# The first cure for each video. None is proved: that takes a run without --dry-run."
        sync_flag = "-fps_mode" if has_fps_mode() else "-vsync"
        for order in self._orders():
            if isinstance(order, Repair):
                if order.outcome not in ("not-needed", "unchecked"):
                    yield "# " + printable(f"{order.path}: {order.reason}")
            elif order.record.fix is None:
                yield "# " + printable(f"{order.record.path}: salvaging needs vidcheck to decode it")
            elif self._has_changed(order):
                yield "# " + printable(f"{order.record.path}: {SOURCE_CHANGED}")
            else:
                output = self._dest_dir / order.output_name
                words = (
                    sync_flag if w in ("-fps_mode", "-vsync") else w for w in order.record.fix.command[:-1]
                )
                yield f"mkdir -p {shlex.quote(str(output.parent))} && {shlex.join([*words, str(output)])}"

    def _orders(self) -> Iterator[Order | Repair]:
        return orders(self._run, self._dest_dir, self._salvage)

    def _tasks(self) -> Iterator[Order | Ready[Repair]]:
        for order in self._orders():
            self.without_work += isinstance(order, Repair)
            yield order if isinstance(order, Order) else Ready(order)

    def _has_changed(self, order: Order) -> bool:
        try:
            facts = os.stat(self._run.root / order.record.path)
        except OSError:
            return True
        return (facts.st_size, facts.st_mtime_ns) != (order.record.file.bytes, order.record.file.mtime_ns)

    def _mend(self, lane: Lane, order: Order) -> Repair:
        item = Item(path=os.path.normpath(self._run.root / order.record.path), name=order.record.path)
        try:
            return lane.run("vidcheck.repair.mending:mend", item, Repair, order=order)
        except LaneLostError as error:
            return Repair(path=item.name, outcome="unproved", reason=str(error))
