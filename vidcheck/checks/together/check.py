"""Find the pairs of videos that a loader cannot read together. Runs in a worker."""

import bisect
import contextlib
import random
from collections.abc import Iterator, Mapping, Sequence

from vidcheck.checks.together.examples import Example
from vidcheck.checks.together.reading import MixReader
from vidcheck.errors import BadFileError, OverLimitError
from vidcheck.loaders.context import CheckContext
from vidcheck.loaders.failures import LoaderUnavailableError
from vidcheck.results.records import MIX, Finding, Record, unchecked_mix, with_findings
from vidcheck.sources.items import Item
from vidcheck.system.wording import count_of

MAX_FAILURES = 3  # for each loader; each takes about eight fresh processes to narrow down


def check_mixes(
    context: CheckContext, examples: Mapping[str, Sequence[Example]], items: Mapping[str, Item]
) -> list[Record]:
    """Return a record for each failure. `examples` are by loader, and `items` by key in corpus order."""
    records = []
    for supervisor in context.supervisors:
        loader_id = supervisor.spec.id
        chosen = examples.get(loader_id, ())
        # A loader that only samples has no reader to share between videos.
        if len(chosen) < 2 or not supervisor.facts.features.reads_by_index:
            continue
        try:
            with contextlib.ExitStack() as stack:
                keys = {example.key for example in chosen}
                paths = {
                    key: stack.enter_context(context.made_local(item))
                    for key, item in items.items()
                    if key in keys
                }
                for culprits, fault in _failures(
                    MixReader(supervisor, context.settings, chosen, paths), chosen
                ):
                    records.append(_record_of(loader_id, culprits, fault))
        except (LoaderUnavailableError, BadFileError, OverLimitError, OSError) as error:
            records.append(unchecked_mix(str(error), loader_id))
    return records


def _failures(reader: MixReader, examples: Sequence[Example]) -> Iterator[tuple[Sequence[Example], str]]:
    """Yield each set of videos that fails together, with its fault.

    One failure can hide the next, so the search goes on without its format.
    """
    groups, found = [list(examples)], 0
    while groups and found < MAX_FAILURES:
        group = groups.pop()
        for order in _orders(group):
            if fault := reader.fault_in(order):
                culprits, fault = _narrowed(reader, order, fault)
                yield culprits, fault
                found += 1
                first, last = culprits[0].format, culprits[-1].format
                if first.codec != last.codec:
                    codecs = dict.fromkeys(example.format.codec for example in group)
                    groups += [[one for one in group if one.format.codec == codec] for codec in codecs]
                else:
                    groups.append([example for example in group if example.format != last])
                break


def _orders(group: list[Example]) -> list[tuple[Example, ...]]:
    """Return the orders to try. The first two put each video after each other one."""
    orders = (group, group[::-1], random.Random(0).sample(group, len(group)))
    return list(dict.fromkeys(map(tuple, orders))) if len(group) > 1 else []


def _narrowed(reader: MixReader, order: Sequence[Example], fault: str) -> tuple[Sequence[Example], str]:
    """Return a pair that repeats the fault or, if none does, the shortest stretch that was seen to."""
    seen = {tuple(order): fault}

    def fails(part: Sequence[Example]) -> bool:
        if tuple(part) not in seen and (found := reader.fault_in(part)):
            seen[tuple(part)] = found
        return tuple(part) in seen

    end = bisect.bisect(range(len(order)), False, lo=2, key=lambda end: fails(order[:end]))
    start = bisect.bisect(range(end - 1), False, lo=1, key=lambda start: not fails(order[start:end])) - 1
    if end - start > 2:
        fails([order[start], order[end - 1]])
    return min(seen.items(), key=lambda entry: len(entry[0]))


def _record_of(loader: str, culprits: Sequence[Example], fault: str) -> Record:
    first, last = culprits[0], culprits[-1]
    videos = {example.format: example.videos for example in culprits}
    if first.format.codec != last.format.codec:
        way_out = "Give each codec a reader of its own, or re-encode the videos of the rarer one."
    elif first.format != last.format:
        way_out = (
            "Give each format a reader in a process of its own, or re-encode the videos of the rarer one."
        )
    else:
        way_out = "They have one format, so no re-encode will help: try another loader, or another release."
    tally = "; ".join(f"{count_of(count, 'video')} of {format}" for format, count in videos.items())
    finding = Finding(
        code="fails-together",
        severity="error",
        loader=loader,
        message=f"they fail when read in this order: {fault.rstrip('.')}. Passed alone: {tally}. {way_out}",
        details={
            "videos": [example.key for example in culprits],
            "formats": [{"format": str(format), "videos": count} for format, count in videos.items()],
        },
    )
    path = " + ".join(example.key for example in culprits)
    return with_findings(Record(kind=MIX, path=path, status="error"), [finding])
