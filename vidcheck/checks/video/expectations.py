"""Which check goes with each kind of expectation."""

from collections.abc import Callable, Sequence
from typing import Any

from vidcheck.checks.episodes.check import EpisodesCheck
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.clip_times import ClipTimesCheck
from vidcheck.checks.video.expectation_check import ExpectationCheck
from vidcheck.loaders.context import CheckContext
from vidcheck.sources.expectations import ClipTimes, Expectation
from vidcheck.sources.lerobot.tables import Camera

# A kind that is judged from the record alone has no entry.
_CHECKS: dict[type[Expectation], Callable[[Any, Timeline, CheckContext], ExpectationCheck]] = {
    ClipTimes: ClipTimesCheck,
    Camera: EpisodesCheck,
}


def checks_for(
    expectations: Sequence[Expectation], timeline: Timeline, context: CheckContext
) -> list[ExpectationCheck]:
    """Return the checks that a video's expectations call for. Raises OSError if a table's storage fails."""
    checks = {
        type(one): _CHECKS[type(one)](one, timeline, context) for one in expectations if type(one) in _CHECKS
    }
    replaced = {kind for check in checks.values() for kind in check.replaces}
    return [check for kind, check in checks.items() if kind not in replaced]
