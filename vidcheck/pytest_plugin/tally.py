"""Which loaders of a pytest session checked no video at all."""

from collections.abc import Iterable

import msgspec

from vidcheck.commands.diff.behaviour import findings_for
from vidcheck.results.records import COULD_NOT_CHECK, Record


class Attempt(msgspec.Struct, frozen=True):
    """One loader's try at one video."""

    spec: str
    loader_id: str | None  # None if it ended before any loader saw the file
    why_unchecked: str | None


def attempts_in(record: Record, spec: str) -> list[Attempt]:
    """Return each loader's attempt. A file that is too damaged to reach a loader makes none."""
    if not record.loaders:
        reason = _why_unchecked(record, None)
        return [Attempt(spec, None, reason)] if reason else []
    attempts = []
    for result in record.loaders:
        reason = _why_unchecked(record, result.id)
        # A baseline or an ignore can let a refusal pass, but no frame was compared.
        if reason is None and result.outcome == "unsupported":
            reason = f"it does not support {record.path}"
        attempts.append(Attempt(spec, result.id, reason))
    return attempts


def _why_unchecked(record: Record, loader_id: str | None) -> str | None:
    return next((f.message for f in findings_for(record, loader_id) if f.code == COULD_NOT_CHECK), None)


class Tally:
    def __init__(self) -> None:
        self._reasons: dict[str, str] = {}  # the first, by loader id or spec
        self._have_checked: set[str] = set()

    def add(self, attempts: Iterable[Attempt]) -> None:
        for attempt in attempts:
            name = attempt.loader_id or attempt.spec
            if attempt.why_unchecked is None:
                self._have_checked.update((name, attempt.spec))
            else:
                self._reasons.setdefault(name, attempt.why_unchecked)

    def idle_loaders(self) -> dict[str, str]:
        """Return each loader that was tried and checked nothing, with the first reason."""
        return {name: self._reasons[name] for name in sorted(self._reasons.keys() - self._have_checked)}
