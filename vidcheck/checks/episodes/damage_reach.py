"""Which episodes of a file its damage reaches."""

import bisect
from collections.abc import Iterator, Sequence

from vidcheck.checks.episodes.rows import CheckedEpisode
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.times import frame_seconds
from vidcheck.media.reference import ReferenceFacts
from vidcheck.results.catalogue import is_damage
from vidcheck.results.records import Finding


class DamageReach:
    def __init__(
        self, timeline: Timeline, reference: ReferenceFacts | None, traits: Sequence[Finding]
    ) -> None:
        self._timeline, self._shown_at = timeline, frame_seconds(timeline, reference)
        self.damage = next((t for t in traits if is_damage(t.code) and t.severity == "error"), None)
        self._spoiled = list(self._spoiled_stretches(reference)) if self.damage else []

    def spoils(self, checked: CheckedEpisode) -> bool:
        """Return whether the damage reaches any frame of an episode."""
        if not len(checked.shown_at):
            return self.damage is not None
        return any(
            start <= checked.shown_at[-1] and checked.shown_at[0] < end for start, end in self._spoiled
        )

    def _spoiled_stretches(self, reference: ReferenceFacts | None) -> Iterator[tuple[float, float]]:
        """Yield the start and end in seconds of each damaged stretch, which lasts to the next keyframe."""
        scan, shown_at, whole = self._timeline.scan, self._shown_at, (float("-inf"), float("inf"))
        numerator, denominator = scan.time_base.as_integer_ratio()
        keys = sorted(
            p.pts * numerator / denominator for p in scan.packets if p.is_keyframe and p.pts is not None
        )
        promised = frame_seconds(self._timeline, None)
        places = {*promised} - {*shown_at}
        for index in (*reference.damage, *reference.gaps) if reference else ():
            # The packet that fails is ahead of the frame that comes out, by those that a decoder holds back.
            places.update(shown_at[index : index + 1 + scan.reordered_frames])
        if scan.is_cut_short:
            places.update(promised[-1 - scan.reordered_frames :])
        if not places or not shown_at or scan.demuxer_damage:
            yield whole
        for place in places:
            following = bisect.bisect(keys, place)
            yield place, keys[following] if following < len(keys) else float("inf")
