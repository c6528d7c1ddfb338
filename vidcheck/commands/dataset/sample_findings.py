"""From the tries at one sample to its findings."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec.structs import replace

from vidcheck.commands.dataset.process import Fetch
from vidcheck.results.records import Finding, not_checked
from vidcheck.system.wording import first_few

When = Literal["always", "sometimes", "workers-only"]
Shapes = tuple[tuple[str, str], ...]  # each part's subscripts and shape

_CODES = {"error": "sample-error", "hang": "hang", "crash": "crash"}


def is_faulty(fetch: Fetch) -> bool:
    return fetch.how != "ok" or bool(fetch.report["not_finite"] or fetch.report["empty"])


def findings_of(
    fetch: Fetch, when: When | None = None, seed: int | None = None, tally: str = ""
) -> Iterator[Finding]:
    """Yield a finding for each fault of a fetch. Give `seed` only if it was seen to repeat the failure."""
    if fetch.how == "machine":
        yield not_checked(f"the machine failed, not the sample: {fetch.text}")
        return
    frequency, repeats = _describe_frequency(when, seed, tally)
    details: dict[str, Any] = {key: fetch.report.get(key) for key in ("line", "source", "raised_as")}
    details |= {"printed": fetch.printed or None, "files": list(dict.fromkeys(fetch.files))}
    details |= {"when": when, "seed": seed if when == "sometimes" else None}
    for code, text in _describe_faults(fetch):
        yield Finding(
            code=code,
            severity="error",
            stage="dataloader" if when == "workers-only" else "sample",
            index=None if fetch.index < 0 else fetch.index,
            repeats=repeats,
            message=f"{text}. It fails {frequency}" if when else text,
            details=details,
        )


def _describe_frequency(when: When | None, seed: int | None, tally: str) -> tuple[str, bool | None]:
    """Return the words for how often a sample fails, and whether the failure can be repeated."""
    if when == "always":
        return f"always{tally}", True
    if when == "sometimes" and seed is None:
        return f"sometimes{tally}; no seed repeats it", False
    if when == "sometimes":
        return f"sometimes{tally}; seed {seed} repeats it", True
    if when == "workers-only":
        return "only under several DataLoader workers", None
    return "", None


def batch_findings(fetch: Fetch, index: int) -> Iterator[Finding]:
    """Yield the findings for one sample of a batch whose collating failed."""
    for finding in findings_of(fetch):
        code = "will-not-collate" if finding.code == "sample-error" else finding.code
        message = f"collating the batch of {first_few(fetch.batch)}: {finding.message}"
        yield replace(finding, code=code, stage="dataloader", index=index, message=message)


def empty_list_findings(fetch: Fetch) -> Iterator[Finding]:
    if empty_lists := fetch.report.get("empty_lists"):
        path, shape = empty_lists[0]
        message = f"sample{path} is empty, of shape {shape}, which your collate_fn may expect"
        yield Finding(
            code="empty-tensor", severity="warning", stage="sample", index=fetch.index, message=message
        )


def _describe_faults(fetch: Fetch) -> Iterator[tuple[str, str]]:
    if fetch.how != "ok":
        text = fetch.text.rstrip(". ")
        if fetch.how == "crash" and fetch.is_bus_error:
            text += " (a bus error: /dev/shm is full, or a mapped file is shorter than it was)"
        yield _CODES[fetch.how], text
        return
    if parts := fetch.report["not_finite"]:
        yield (
            "not-finite",
            "; ".join(
                f"sample{path} holds {nans} NaN and {infs} infinite values" for path, nans, infs in parts[:3]
            ),
        )
    if parts := fetch.report["empty"]:
        yield (
            "empty-tensor",
            "; ".join(f"sample{path} is empty, of shape {shape}" for path, shape in parts[:3]),
        )


def shape_difference(own: Shapes, usual: Shapes) -> str:
    mine, theirs = dict(own), dict(usual)
    paths: Sequence[str] = [path for path in {**mine, **theirs} if mine.get(path) != theirs.get(path)]
    return "; ".join(
        f"sample{path} is {mine.get(path, 'absent')} and in most samples {theirs.get(path, 'absent')}"
        for path in paths[:3]
    )
