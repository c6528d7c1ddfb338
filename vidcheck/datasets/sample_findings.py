"""From the tries at one sample to its findings."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec.structs import replace

from vidcheck.datasets.process import Fetch
from vidcheck.plumbing.wording import first_few
from vidcheck.results.records import Finding, not_checked

When = Literal["always", "sometimes", "workers-only"]
Shapes = tuple[tuple[str, str], ...]  # each part's subscripts and shape

_CODES = {"error": "sample-error", "hang": "hang", "crash": "crash"}


def is_faulty(fetch: Fetch) -> bool:
    return fetch.how != "ok" or bool(fetch.report["not_finite"] or fetch.report["empty"])


def findings_of(fetch: Fetch, when: When | None, seed: int | None, tally: str) -> Iterator[Finding]:
    """`seed` is given only if it was seen to repeat the failure."""
    if fetch.how == "machine":
        yield not_checked(f"the machine failed, not the sample: {fetch.text}")
        return
    frequency = {
        "always": f"always{tally}",
        "sometimes": f"sometimes{tally}; "
        + ("no seed repeats it" if seed is None else f"seed {seed} repeats it"),
        "workers-only": "only under several DataLoader workers",
        None: "",
    }[when]
    details: dict[str, Any] = {key: fetch.report.get(key) for key in ("line", "source", "raised_as")}
    details |= {"printed": fetch.printed or None, "files": list(dict.fromkeys(fetch.files))}
    details |= {"when": when, "seed": seed if when == "sometimes" else None}
    for code, text in _faults(fetch):
        yield Finding(
            code=code,
            severity="error",
            stage="dataloader" if when == "workers-only" else "sample",
            index=None if fetch.index < 0 else fetch.index,
            repeats=(when == "always" or seed is not None) if when in ("always", "sometimes") else None,
            message=f"{text}. It fails {frequency}" if when else text,
            details=details,
        )


def batch_findings(fetch: Fetch, index: int) -> Iterator[Finding]:
    """For one sample of a batch whose collating failed."""
    for finding in findings_of(fetch, None, None, ""):
        code = "will-not-collate" if finding.code == "sample-error" else finding.code
        message = f"collating the batch of {first_few(fetch.batch)}: {finding.message}"
        yield replace(finding, code=code, stage="dataloader", index=index, message=message)


def empty_list_findings(fetch: Fetch) -> Iterator[Finding]:
    for path, shape in fetch.report.get("empty_lists", ())[:1]:
        message = f"sample{path} is empty, of shape {shape}, which your collate_fn may expect"
        yield Finding(
            code="empty-tensor", severity="warning", stage="sample", index=fetch.index, message=message
        )


def _faults(fetch: Fetch) -> Iterator[tuple[str, str]]:
    if fetch.how != "ok":
        is_bus_error = fetch.how == "crash" and ("SIGBUS" in fetch.text or "Bus error" in fetch.text)
        hint = " (a bus error: /dev/shm is full, or a mapped file is shorter than it was)" * is_bus_error
        yield _CODES[fetch.how], fetch.text.rstrip(". ") + hint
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
