"""One run of `fix --whole`: claim the destination, hear what was mended, and then assemble the corpus."""

import contextlib
from pathlib import Path

from msgspec.structs import replace

from vidcheck.commands.fix.whole.assembly import Assembly
from vidcheck.commands.fix.whole.claiming import claim, refuse_absent_corpus
from vidcheck.commands.fix.whole.destination import Destination
from vidcheck.commands.fix.whole.layout import Layout
from vidcheck.commands.fix.whole.outcome import Outcome
from vidcheck.curation.curator import Curator
from vidcheck.curation.decisions import Replace
from vidcheck.curation.inventory import Inventory
from vidcheck.curation.verdicts import Policy, is_too_short
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.results.records import Record
from vidcheck.results.repairs import Repair
from vidcheck.run.merged import MergedRuns
from vidcheck.sources.addresses import Address


class WholeJob:
    """One run of `fix --whole`. A request that cannot be met raises here, before anything is written."""

    def __init__(
        self, stack: contextlib.ExitStack, run_dir: str, dest_dir: Path, policy: Policy, salvage: bool
    ) -> None:
        self._runs, self._policy = MergedRuns(stack, [run_dir]), policy
        if any(one.settings.quick or one.settings.kind != "video" for one in self._runs.manifests[-1:]):
            raise UsageError("--whole needs a run in which videos were decoded, so not one of --quick")
        self.layout = Layout.of(dest_dir, self._runs.root)
        if salvage and self.layout.works_inside:
            raise UsageError(
                f"--salvage keeps its files beside {self.layout.dest_dir}, which cannot be done here; "
                "give --dest a folder inside it"
            )
        self.inventory = Inventory(self._runs)
        _refuse_changed_lists(self.inventory)
        self._corpus, self._earlier = claim(stack, self.layout, self.inventory)
        self._repairs: dict[str, Repair] = {}  # by key
        self._curator = Curator(self.inventory, policy, self._repair_of)

    def take(self, repair: Repair) -> Repair:
        """Note what became of a video, and return it with the path that its output will have in the end."""
        address = Address.of_key(self._runs.root, repair.path)
        record = self._runs.get(str(address))
        is_loose_file = not address.is_remote and address.member is None
        if repair.outcome == "not-needed" and is_loose_file and self._curator.has_changed(address, record):
            return replace(repair, outcome="unchecked", reason="it has gone or changed since the check")
        if not repair.fixed:
            return repair
        self._repairs[repair.path] = repair
        is_used = isinstance(self._curator.by_record(address, record), Replace)
        if self.layout.works_inside:  # the work folder will be gone
            repair = replace(repair, output=None, timestamps=None)
        if record and is_too_short(record):
            return replace(repair, reason=f"{repair.reason}; not used, since it is shorter than a clip")
        if not is_used or (record and self._curator.fits_no_row(address, record, repair)):
            return replace(repair, reason=f"{repair.reason}; not used, since its labels would not fit")
        if address.member is not None:
            return repair
        return replace(repair, output=str(self.layout.dest_dir / self.layout.name_of(address.base)))

    def assemble(self, makes_copies: bool) -> Outcome:
        """Fill the destination, by a fresh look at the corpus, since mending may have taken hours."""
        inventory = Inventory(self._runs)
        refuse_absent_corpus(inventory, self._earlier)
        _refuse_changed_lists(inventory)
        destination = Destination(self.layout, self._corpus, self._earlier, inventory.version_of)
        return Assembly(Curator(inventory, self._policy, self._repair_of), destination, makes_copies).run()

    def _repair_of(self, record: Record) -> Repair | None:
        return self._repairs.get(record.path)


def _refuse_changed_lists(inventory: Inventory) -> None:
    """Raise CannotCheckError if a list has changed, since the run's copy would deliver its old labels."""
    for run_list in inventory.lists:
        if run_list.has_changed:
            raise CannotCheckError(
                f"{run_list.original} has changed since the check. Check it again into the same run folder, "
                "which decodes only what is new"
            )
