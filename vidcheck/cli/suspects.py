"""Tell the user once, early in a long check, what `--suspects` would take instead."""

from vidcheck.checks.traits.risks import RISKY_TRAITS
from vidcheck.results.records import Record

_LONG_CHECK_SECONDS = 3600
_ENOUGH_VIDEOS = 200  # from which the pace and the share of suspects are taken
_SCAN_SHARE = 0.05  # of a full check's time, generously
_WORTH_IT = 0.5


class SuspectsEstimate:
    """The share of suspects among the videos that have been checked so far."""

    def __init__(self) -> None:
        self._videos = self._suspects = 0

    def advice_after(self, record: Record, videos_left: int, elapsed_seconds: float) -> str | None:
        """Count a video that was just checked, and return the advice if this is the moment for it."""
        self._videos += 1
        self._suspects += any(one.code in RISKY_TRAITS or one.basis == "predicted" for one in record.findings)
        if self._videos != _ENOUGH_VIDEOS:
            return None
        seconds_left, share = elapsed_seconds / self._videos * videos_left, self._suspects / self._videos
        if seconds_left < _LONG_CHECK_SECONDS or share > _WORTH_IT:
            return None
        return (
            f"About {seconds_left / 3600:,.1f} hours are left. --suspects would decode only the {share:.0%} "
            f"with a risky trait, in about {seconds_left * (share + _SCAN_SHARE) / 3600:,.1f}."
        )
