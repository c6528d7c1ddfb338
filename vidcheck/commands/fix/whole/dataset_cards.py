"""Hugging Face's descriptions of a dataset. `load_dataset` raises if the rows are not as many as they say."""

import copy
import json
import re
from collections.abc import Callable
from typing import Any

_COUNTS = ("splits", "download_size", "dataset_size", "size_in_bytes", "download_checksums")
_FRONT_MATTER = re.compile(r"(\s*---\r?\n)(.*?\n)(---(?:\r?\n.*)?)", re.DOTALL)


def updated_card(name: str, content: bytes, is_emptied: Callable[[str], bool]) -> bytes | None:
    """Return a card without its counts and without the patterns that no longer match, or None if it has none.

    `datasets` works out the counts that are not stated.
    """
    import yaml

    try:
        text = content.decode("utf-8-sig")
        if name.endswith(".json"):
            infos = json.loads(text)
            if not isinstance(infos, dict):
                return None
            has_counts = _remove_counts(list(infos.values()))
            return json.dumps(infos, indent=2).encode() if has_counts else None
        parts = _FRONT_MATTER.fullmatch(text) if name == "README.md" else None
        before, header, after = parts.groups() if parts else ("", text, "")
        card = yaml.safe_load(header)
    except (ValueError, yaml.YAMLError):
        return None
    if not isinstance(card, dict):
        return None
    original = copy.deepcopy(card)
    _remove_counts(card.get("dataset_info"))
    if isinstance(card.get("configs"), list):
        card["configs"] = _without_emptied(card["configs"], is_emptied)
    if card == original:
        return None
    return f"{before}{yaml.safe_dump(card, sort_keys=False, allow_unicode=True)}{after}".encode()


def _without_emptied(value: Any, is_emptied: Callable[[str], bool]) -> Any:
    """Return configurations, splits or patterns without those that are left with no file."""
    if isinstance(value, str):
        return None if is_emptied(value) else value
    if isinstance(value, list):
        return [kept for part in value if (kept := _without_emptied(part, is_emptied))]
    for key in ("data_files", "path"):
        if isinstance(value, dict) and value.get(key):
            kept = _without_emptied(value[key], is_emptied)
            return {**value, key: kept} if kept else None
    return value


def _remove_counts(infos: Any) -> bool:
    """Remove the counts from the info of one configuration or of several. Returns whether there were any."""
    has_counts = False
    for info in infos if isinstance(infos, list) else [infos]:
        if isinstance(info, dict):
            removed = [info.pop(key, None) for key in _COUNTS]
            has_counts |= any(value is not None for value in removed)
    return has_counts
