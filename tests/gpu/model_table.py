"""The table of the samples on which a card and the simulated GPU differ."""

from vidcheck.commands.diff.behaviour import changed_counts, new_faults


def differences(model, card):
    """Returns a row for each sample and loader that differ, given two baselines."""
    rows = []
    for sample in sorted(model.keys() | card.keys()):
        expected, seen = model.get(sample, {}), card.get(sample, {})
        for loader in sorted(expected.keys() | seen.keys()):
            if sides := _sides(expected.get(loader), seen.get(loader)):
                rows.append([sample, loader, *sides])
    return rows


def table(model, card):
    """Returns it as Markdown, to be pasted into a message."""
    title = f"{_ran_on(card)}, against {_ran_on(model)}"
    if not (rows := differences(model, card)):
        return f"{title}: none of the {len(card)} samples differs."
    samples = len({row[0] for row in rows})
    rows = [["Sample", "Loader", "The model", "This GPU"], ["---"] * 4, *rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
    return "\n".join([f"{title}: {samples} of {len(model.keys() | card.keys())} samples differ.", "", *lines])


def _ran_on(baseline):
    entries = (entry for loaders in baseline.values() for entry in loaders.values())
    return ", ".join(sorted({f"DALI {one.version} on {one.gpu}" for one in entries if one.gpu})) or "No GPU"


def _sides(expected, seen):
    """Returns what the model did and what the card did, or None if that is the same."""
    if expected is None or seen is None:
        return _in_words(expected), _in_words(seen)
    has_other_faults = new_faults(expected, seen) or new_faults(seen, expected)
    has_other_outcome = (expected.checked, expected.outcome) != (seen.checked, seen.outcome)
    if has_other_faults or has_other_outcome or changed_counts(expected, seen):
        return _in_words(expected), _in_words(seen)
    if expected.pixels_digest != seen.pixels_digest:
        return _pixels(expected), _pixels(seen)
    return None


def _in_words(entry):
    if entry is None:
        return "no result"
    parts = [entry.outcome if entry.checked else "not checked"]
    if entry.frames_declared is not None:
        parts.append(f"declares {entry.frames_declared}")
    if entry.frames_decoded is not None:
        parts.append(f"gives {entry.frames_decoded}")
    return ", ".join(filter(None, [*parts, *map(_fault, entry.faults)]))


def _fault(fault):
    place = " ".join(str(part) for part in (fault.stage, fault.index) if part is not None)
    return " ".join(filter(None, [fault.code, place and f"at {place}", fault.count and f"x{fault.count}"]))


def _pixels(entry):
    return f"only the pixels: {(entry.pixels_digest or 'none')[:8]} ({entry.conversion or 'plain'})"
