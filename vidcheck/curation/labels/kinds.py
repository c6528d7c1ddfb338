"""The roles that a file's name or its first bytes settle."""

import os
import re

from vidcheck.sources.archives.columns import VIDEO_START

CARD_NAMES = ("README.md", ".huggingface.yaml", "dataset_infos.json")  # Hugging Face's

_HIDDEN_DATA = (".nv-meta", *CARD_NAMES)  # any other name with a dot first is a tool's
_TOOL_NAME = re.compile(r"__pycache__|__MACOSX|Thumbs\.db|desktop\.ini|.*\.(vidcheck|dvc|env)")
_PROSE_NAME = re.compile(
    r"(?i:read_?me|licen[cs]e|copying|notice|authors|citation|changelog|requirements)(\.\w+)?"
    r"|(README|LICEN[CS]E)[-_].*|Makefile|Dockerfile|(vidcheck|pyproject)\.toml|(vidcheck-)*left-out\.tsv"
    r"|.*\.(?i:md|rst|pdf|cff|bib|py|sh|ipynb)"
)
_FURTHER_VIDEO_START = re.compile(rb"GIF8[79]a|....(styp|sidx|moof)|DKIF|YUV4MPEG2|0&\xb2u", re.DOTALL)
_SOUND_ENDINGS = (".m4a", ".m4b", ".mka", ".weba", ".wma")  # in the containers of videos
START_BYTES = 512


def is_tools_own(relative_path: str) -> bool:
    """Return whether a file, or a folder that it is in, is a tool's own, as `.env` and a journal are."""
    parts = relative_path.split("/")
    for folder, name in zip(["", *parts], parts, strict=False):
        is_hidden = name.startswith(".") and name not in _HIDDEN_DATA and folder not in _HIDDEN_DATA
        if is_hidden or _TOOL_NAME.fullmatch(name):
            return True
    return False


def is_prose(path: str) -> bool:
    """Return whether a file is written for people, or is code."""
    return _PROSE_NAME.fullmatch(os.path.basename(path)) is not None


def starts_like_a_video(path: str, start: bytes) -> bool:
    if path.lower().endswith(_SOUND_ENDINGS):
        return False
    return bool(VIDEO_START.match(start) or _FURTHER_VIDEO_START.match(start))
