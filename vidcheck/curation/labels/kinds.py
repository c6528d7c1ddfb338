"""The roles that a file's name or its first bytes settle."""

import os
import re

from vidcheck.sources.archives.columns import VIDEO_START

CARD_NAMES = ("README.md", ".huggingface.yaml", "dataset_infos.json")  # Hugging Face's

_HIDDEN_DATA = (".nv-meta", *CARD_NAMES)  # any other name with a dot first is a tool's
_TOOL_NAME = re.compile(r"__pycache__|__MACOSX|Thumbs\.db|desktop\.ini|.*\.(vidcheck|dvc|env)")
_FOR_PEOPLE = re.compile(
    r"(?i:(read_?me|licen[cs]e|copying)(\.(md|rst|txt))?|.*\.(pdf|cff|bib))|(README|LICEN[CS]E)[-_].*"
    r"|Makefile|Dockerfile|(vidcheck|pyproject)\.toml|(vidcheck-)*left-out\.tsv"
)
_LIKELY_PROSE = re.compile(r"(?i:(notice|authors|citation|changelog|requirements)(\.txt)?|.*\.(md|rst))")
_CODE = re.compile(r"(?i:.*\.(py|sh|ipynb))")
_NAMED_AS_LABELS = re.compile(r"(?i:(\w+_)?(labels|prompts|captions|annotations|targets|scores)\.\w+)")
_CACHES_OF_DATA = re.compile(r"\.(git/annex|dvc/cache|cache)/")  # into which tools link a dataset's files
_FURTHER_VIDEO_START = re.compile(
    rb"GIF8[79]a|....(styp|sidx|moof)|DKIF|YUV4MPEG2|0&\xb2u"
    rb"|\0\0\0\x01([\x27\x67][BMXdnz\xf4]|\x09[\x10\xf0]\0\0|\x40\x01\x0c)",  # bare H.264 and HEVC
    re.DOTALL,
)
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


def leads_to_a_tools_own(path: str, top: str) -> bool:
    """Return whether a file in the folder `top` is a link to a tool's own, or lies behind such a link."""
    target = os.path.realpath(path)
    relative_path = os.path.relpath(target, os.path.commonpath([target, os.path.realpath(top)]))
    return is_tools_own(relative_path) and not _CACHES_OF_DATA.search(relative_path)


def is_prose(path: str) -> bool:
    """Return whether a file's name says that it is written for people, or is code."""
    name = os.path.basename(path)
    if _FOR_PEOPLE.fullmatch(name):
        return True
    return bool(_LIKELY_PROSE.fullmatch(name) or _CODE.fullmatch(name)) and not _NAMED_AS_LABELS.fullmatch(
        name
    )


def may_be_labels_after_all(path: str) -> bool:
    """Return whether a file with a name of prose, such as `authors.txt`, could have a line for each video."""
    name = os.path.basename(path)
    return bool(_LIKELY_PROSE.fullmatch(name)) and not _FOR_PEOPLE.fullmatch(name)


def starts_like_a_video(path: str, start: bytes) -> bool:
    if path.lower().endswith(_SOUND_ENDINGS):
        return False
    return bool(VIDEO_START.match(start) or _FURTHER_VIDEO_START.match(start))
