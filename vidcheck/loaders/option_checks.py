"""Find every mistake among a run's loader options, so that a typo does not pass for checked."""

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from vidcheck.errors import UsageError
from vidcheck.loaders import arguments
from vidcheck.loaders.registry import DALI
from vidcheck.system.wording import did_you_mean

if TYPE_CHECKING:  # it brings NumPy and PyAV, which only the workers need
    from vidcheck.loaders.facts import LoaderFacts


class UnusedOptionsError(UsageError):
    """None of a worker's loaders takes these loader options."""

    def __init__(
        self, options: Sequence[str], loader_ids: Sequence[str], known: Collection[str] = ()
    ) -> None:
        super().__init__(options, loader_ids, known)
        self.options, self.loader_ids, self.known = options, loader_ids, known

    def __str__(self) -> str:
        return in_one_message(self.mistakes())

    def mistakes(self) -> list[str]:
        return [self._mistake_in(option) for option in self.options]

    def _mistake_in(self, option: str) -> str:
        if option in arguments.FLAGS:
            return f"give {option} with {arguments.FLAGS[option]}, not as a loader option."
        if option in arguments.DALI_FRAME_CHOICES:
            return f"vidcheck sets {option} itself, to know which frame to expect."
        nearest = did_you_mean(option, [*self.known, *arguments.FLAGS])
        return f"no loader of this run ({', '.join(self.loader_ids)}) has the option {option}.{nearest}"


def refuse_bad_options(
    options: Collection[str], loaders: Sequence["LoaderFacts"], is_forecast: bool, bad_values: Sequence[str]
) -> None:
    """Raise one UsageError for all options that no loader takes, and for the values that loaders refused."""
    known = {option for loader in loaders for option in loader.spec.loader.ignored_options}
    used = known | {option for loader in loaders for option in loader.features.options}
    known.update(option for loader in loaders for option in loader.features.option_names)
    if is_forecast:
        used |= arguments.LEGACY_READER_OPTIONS | arguments.DALI_IGNORED
    unused = [option for option in options if option not in used]
    if unasked := [loader for loader in loaders if not loader.is_imported]:
        only_dali = all(loader.spec.loader.library == DALI for loader in unasked)
        known |= arguments.DALI_OPTIONS if only_dali else set()
        unused = [option for option in unused if _is_surely_wrong(option, known if only_dali else ())]
    error = UnusedOptionsError(unused, [loader.spec.id for loader in loaders], sorted(known | used))
    if bad_values:
        raise UsageError(in_one_message([*bad_values, *error.mistakes()]))
    if unused:
        raise error


def _is_surely_wrong(option: str, known: Collection[str]) -> bool:
    """Judge an option for a loader that did not start, whose release may have options that we do not know."""
    if option in arguments.SET_BY_VIDCHECK:
        return True
    return option not in known and bool(did_you_mean(option, known))


def in_one_message(mistakes: Iterable[str]) -> str:
    first, *others = dict.fromkeys(mistakes)
    if not others:
        return first
    return f"{len(others) + 1} mistakes: " + " ".join(
        f"({number}) {mistake.removesuffix('.')}{'' if mistake.endswith('?') else '.'}"
        for number, mistake in enumerate([first, *others], 1)
    )
