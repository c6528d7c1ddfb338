"""Hugging Face's descriptions of a dataset. `load_dataset` raises if the rows are not as many as they say."""

import json
import re
from typing import Any

CARD_NAMES = ("README.md", ".huggingface.yaml", "dataset_infos.json")

_COUNTS = ("splits", "download_size", "dataset_size", "size_in_bytes", "download_checksums")
_FRONT_MATTER = re.compile(r"(\s*---\r?\n)(.*?\n)(---(?:\r?\n.*)?)", re.DOTALL)


def without_counts(name: str, content: bytes) -> bytes | None:
    """Return a card without the counts, which `datasets` then works out, or None if it states none."""
    import yaml

    try:
        text = content.decode("utf-8-sig")
        if name.endswith(".json"):
            infos = json.loads(text)
            has_counts = isinstance(infos, dict) and _remove_counts(list(infos.values()))
            return json.dumps(infos, indent=2).encode() if has_counts else None
        parts = _FRONT_MATTER.fullmatch(text) if name == "README.md" else None
        before, header, after = parts.groups() if parts else ("", text, "")
        card = yaml.safe_load(header)
    except (ValueError, yaml.YAMLError):
        return None
    if not isinstance(card, dict) or not _remove_counts(card.get("dataset_info")):
        return None
    return f"{before}{yaml.safe_dump(card, sort_keys=False, allow_unicode=True)}{after}".encode()


def _remove_counts(infos: Any) -> bool:
    """Remove the counts from the info of one configuration or of several. Returns whether there were any."""
    has_counts = False
    for info in infos if isinstance(infos, list) else [infos]:
        for key in _COUNTS:
            if isinstance(info, dict) and info.pop(key, None) is not None:
                has_counts = True
    return has_counts
