"""The step of a run that `--together` adds: choose examples, and have a worker read them in one reader."""

import time
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from vidcheck.checks.together.examples import Examples
from vidcheck.results.ignoring import with_ignored
from vidcheck.results.manifests import Together
from vidcheck.results.records import Record
from vidcheck.run.plan import Say
from vidcheck.run.tasks import MixTask
from vidcheck.sources.items import Item
from vidcheck.system.wording import count_of

_NOTHING_PASSED = "--together had nothing to try, since no video passed alone."


class TogetherCheck:
    """Gathers what `--together` finds in each group of items. Groups have readers of their own."""

    def __init__(self, ignored_codes: Sequence[str], say: Say) -> None:
        self._ignored_codes, self._say = ignored_codes, say
        self._records: list[Record] = []
        self._remarks: list[str] = []

    def try_group(
        self,
        examples: Examples,
        items: Iterable[Item],
        fingerprint: str,
        read_together: Callable[[MixTask], list[Record]],
    ) -> None:
        """Read one group's examples together, and note the failures."""
        chosen = examples.chosen()
        keys = {example.key for some in chosen.values() for example in some}
        self._say(f"Reading {count_of(len(keys), 'video')} together, each time in a fresh process.")
        failures = read_together(MixTask(chosen, {item.key: item for item in items if item.key in keys}))
        checked_at_ns = time.time_ns()
        for failure in failures:
            stamped = replace(failure, checked_at_ns=checked_at_ns, fingerprint=fingerprint)
            self._records.append(with_ignored(stamped, self._ignored_codes))
        self._remarks += examples.coverage(chosen)

    def result(self) -> Together:
        return Together(tuple(self._records), tuple(self._remarks or [_NOTHING_PASSED]))
