"""One run of `fix --whole`: claim the destination, hear what was mended, and then assemble the corpus."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from vidcheck.commands.fix.job import Workplace
from vidcheck.commands.fix.whole.asking import question_lines
from vidcheck.commands.fix.whole.assembly import Assembly
from vidcheck.commands.fix.whole.claiming import claim, refuse_absent_corpus, take_possession
from vidcheck.commands.fix.whole.destination import Destination
from vidcheck.commands.fix.whole.layout import Layout
from vidcheck.commands.fix.whole.outcome import Outcome
from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.curator import Curator
from vidcheck.curation.mended import References, RepairOf
from vidcheck.curation.plan import CorpusPlan
from vidcheck.curation.protection import refuse_dest_in_corpus
from vidcheck.curation.readiness import hoped_repair
from vidcheck.curation.verdicts import Policy, is_too_short
from vidcheck.errors import CannotCheckError, QuestionError, UsageError
from vidcheck.results.decisions import Replace
from vidcheck.results.journal import Answers
from vidcheck.results.manifests import gaps_in, read_manifests
from vidcheck.results.records import Record
from vidcheck.results.repairs import Repair
from vidcheck.sources.addresses import Address
from vidcheck.system.index import Index


class WholeJob:
    """One run of `fix --whole`. A request that cannot be met raises here, before anything is written."""

    def __init__(
        self,
        stack: contextlib.ExitStack,
        checked: CheckedCorpus,
        dest_dir: Path,
        policy: Policy,
        salvage: bool,
        answers: Answers,
        command: Sequence[str],
        workplace: Workplace,
        foresee: RepairOf = hoped_repair,
        vet: Callable[[CorpusPlan], None] = lambda _: None,
    ) -> None:
        """Claim the destination, and plan by the repairs that `foresee` expects. `vet` may refuse that plan.

        `command` is how `fix` was called, for a question to repeat.
        """
        self._command = command
        self._runs, self._policy = checked.runs, policy
        newest = [one for run in self._runs.runs for one in read_manifests(run.path)[-1:]]
        # A copy is checked in full when it is proved, whatever is known of its original.
        is_quick = bool(newest) and all(one.settings.quick for one in newest) and not policy.takes_only_copies
        if is_quick or any(one.settings.kind != "video" for one in newest):
            raise UsageError("--whole needs a run in which videos were decoded, so not one of --quick")
        self.layout = Layout.of(dest_dir, self._runs.root)
        if salvage and self.layout.works_inside:
            raise UsageError(
                f"--salvage keeps its files beside {self.layout.dest_dir}, which cannot be done here; "
                "give --dest a folder inside it"
            )
        refuse_dest_in_corpus(self.layout.work_dir, checked)
        _refuse_changed_lists(checked)
        self._corpus, self._earlier = claim(
            stack, self.layout, checked, answers, is_shared=workplace.shard is not None
        )
        self.answers = self._corpus.answers
        # What can be asked now is not left until the mending is done, which may take hours.
        first_policy = Policy(takes_only_copies=policy.takes_only_copies)
        self.first_plan = CorpusPlan(Curator(checked, first_policy, foresee, for_copy=True), self.answers)
        vet(self.first_plan)
        take_possession(self.layout, self._corpus, self._earlier)
        # A shard that has checked only its own part would take the others' videos to be left out.
        if workplace.shard is None or not gaps_in(self._runs.manifests):
            self._stop_for_questions(self.first_plan)
        self._repairs: Index[str, Repair] = Index()  # by key
        self._curator = Curator(checked, policy, self._repair_of, for_copy=True)

    def rename(self, new_addresses: Index[str, str]) -> None:
        """Have some of the corpus's files stand under other names."""
        self.layout = dataclasses.replace(self.layout, new_address_of=new_addresses.newest)

    def take(self, repair: Repair) -> Repair:
        """Note what became of a video, and return it with the path that its output will have in the end."""
        address = Address.of_key(self._runs.root, repair.path)
        record = self._runs.get(address)
        is_loose_file = not address.is_remote and address.member is None
        is_passed = repair.outcome == "not-needed" and is_loose_file
        if is_passed and self._curator.checked.is_unchanged(address, record) is False:
            return replace(repair, outcome="unchecked", reason="it has gone or changed since the check")
        if repair.fixed or self._policy.takes_only_copies:
            self._repairs.add(repair.path, repair)
        if not repair.fixed:
            return repair
        is_used = isinstance(self._curator.by_record(address, record), Replace)
        if self.layout.works_inside:  # the work folder will be gone
            repair = replace(repair, output=None, timestamps=None)
        if record and is_too_short(record) and not is_used:
            return replace(repair, reason=f"{repair.reason}; not used, since it is shorter than a clip")
        if not is_used or (record and self._fits_no_row(address, record, repair)):
            return replace(repair, reason=f"{repair.reason}; not used, since its labels would not fit")
        if address.member is not None:
            return repair
        return replace(repair, output=str(self.layout.dest_dir / self.layout.name_of(address.base)))

    def assemble(self) -> Outcome:
        """Fill the destination, by a fresh look at the corpus, since mending may have taken hours."""
        checked = CheckedCorpus(self._runs)
        refuse_absent_corpus(checked, self._earlier)
        _refuse_changed_lists(checked)
        plan = CorpusPlan(Curator(checked, self._policy, self._repair_of, for_copy=True), self.answers)
        self._stop_for_questions(plan)
        destination = Destination(self.layout, self._corpus, self._earlier, checked.storage.version_of)
        return Assembly(plan, destination, bool(self.answers.makes_copies)).run()

    def _stop_for_questions(self, plan: CorpusPlan) -> None:
        if questions := plan.questions():
            raise QuestionError(*question_lines(questions, self._command))

    def _fits_no_row(self, address: Address, record: Record, repair: Repair) -> bool:
        """Return whether only rows name a video, and its mended file fits none of them."""
        corpus, has_moved = self._curator.corpus, repair.retimed or repair.reindexed or repair.changed
        if not has_moved or address.member is not None or address in corpus.loose:
            return False
        rows = [References.of_row(expected) for expected in corpus.rows_naming(address)]
        return bool(rows) and all(referred.refusal_of(record, repair) for referred in rows)

    def _repair_of(self, record: Record) -> Repair | None:
        return self._repairs.newest(record.path)


def _refuse_changed_lists(checked: CheckedCorpus) -> None:
    """Raise CannotCheckError if a list has changed, since the run's copy would deliver its old labels."""
    for video_list in checked.corpus.lists:
        if video_list.has_changed:
            raise CannotCheckError(
                f"{video_list.original} has changed since the check. Check it again into the same run "
                "folder, which decodes only what is new"
            )
