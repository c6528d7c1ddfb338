"""Whether `fix` has anything to try on a video, by its record alone."""

from collections.abc import Sequence

from vidcheck.checks.traits.encoding_choice import FixOptions
from vidcheck.checks.traits.fix_plans import why_size_stays
from vidcheck.results.assessment import Blocker, Cure, assess, first_blocking, has_lost_data, needs_fix
from vidcheck.results.catalogue import is_damage
from vidcheck.results.records import Finding, Record
from vidcheck.results.repairs import Repair


def settle_without_mending(record: Record, salvage: bool, options: FixOptions) -> Repair | None:
    """Return the result for a video on which there is nothing to try, or None if it is to be mended."""
    if options.recipe:
        return _settle_without_encoding(record)
    has_other_codec = _has_other_codec(record, options)
    if _is_accepted(record) and not has_other_codec and not _is_too_short(record):
        return Repair(path=record.path, outcome="not-needed", reason="its findings are ignored")
    if has_lost_data(record.findings):
        can_salvage = record.video is not None and record.kind == "video"
        if salvage and can_salvage:
            return None
        return frames_gone(record.path, record.findings, can_salvage=can_salvage)
    if reason := _explain_unfit_size(record):
        return Repair(path=record.path, outcome="failed", reason=reason)
    unmet = next((finding for finding in record.findings if assess(finding).cure is Cure.ENCODE), None)
    if unmet and not has_other_codec:
        reason = f"{unmet.message}. fix keeps what labels refer to, and `vidcheck encode` changes it"
        return Repair(path=record.path, outcome="failed", reason=reason)
    if record.fix is not None or has_other_codec:
        return None
    # The check gives no command for a bug that an upgrade ends, nor did earlier releases for a false rate.
    cures = {assess(finding).cure for finding in record.findings}
    if record.video is not None and not cures.isdisjoint({Cure.NEWER_LOADER, Cure.TRUE_RATE}):
        return None
    return _explain_lack_of_plan(record)


def _settle_without_encoding(record: Record) -> Repair | None:
    """Return the result for a video that is damaged or was not scanned. No `--ignore` lets damage through."""
    if has_lost_data(record.findings):
        return frames_gone(record.path, record.findings, can_salvage=False)
    if record.video is None or record.kind != "video":
        return _explain_lack_of_plan(record)
    return None


def _explain_unfit_size(record: Record) -> str | None:
    """Return why a video that needs a cure was given no command, if its size is the reason."""
    if record.fix is not None or not needs_fix(record.findings):
        return None
    for finding in record.findings:
        if finding.unfit_size:
            return why_size_stays(*finding.unfit_size)
    return None


def _explain_lack_of_plan(record: Record) -> Repair:
    if any(finding.code == "unreadable" for finding in record.findings):
        return Repair(path=record.path, outcome="skipped", reason=record.findings[0].message)
    if first_blocking(record.findings, Blocker.ERROR):
        reason = f"no new file can mend this: {record.findings[0].message}"
        return Repair(path=record.path, outcome="failed", reason=reason)
    if unchecked := first_blocking(record.findings, Blocker.UNCHECKED):
        reason = f"it was not checked: {unchecked.message}"
        return Repair(path=record.path, outcome="unchecked", reason=reason)
    if _is_too_short(record):
        return Repair(path=record.path, outcome="too-short", reason="no new file can give it a whole clip")
    return Repair(path=record.path, outcome="not-needed", reason="no loader fails on it")


def _is_too_short(record: Record) -> bool:
    return first_blocking(record.findings, Blocker.TOO_SHORT) is not None


def _is_accepted(record: Record) -> bool:
    is_ignored = any(finding.ignored for finding in record.findings)
    return is_ignored and record.status not in ("error", "unchecked") and not needs_fix(record.findings)


def _has_other_codec(record: Record, options: FixOptions) -> bool:
    if record.video is None or record.frames is None:
        return False
    return record.video.breaks_uniformity(options.codec)


def frames_gone(path: str, findings: Sequence[Finding], *, can_salvage: bool) -> Repair:
    damage = next((finding.message for finding in findings if is_damage(finding.code)), "no frame decodes")
    salvage = ", or keep what is readable with --salvage" if can_salvage else ""
    return Repair(path=path, outcome="frames-gone", reason=f"{damage}. Get a fresh copy{salvage}")
