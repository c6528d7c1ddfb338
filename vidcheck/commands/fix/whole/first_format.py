"""Take up a destination whose journal, `placed.jsonl`, has only names: no corpus, no targets, no digests."""

import contextlib
import os
from pathlib import Path, PurePosixPath

from vidcheck.commands.fix.whole.layout import GOOD_EPISODES, LEFT_OUT, PIPED_LIST, Layout
from vidcheck.curation.checked import CheckedCorpus
from vidcheck.errors import UsageError
from vidcheck.results.journal import Origin, Placed
from vidcheck.results.repairs import RECEIPTS_DIR, Receipt
from vidcheck.sources.addresses import Address, is_archive_name, path_of_key
from vidcheck.sources.folders import is_video_name
from vidcheck.system.encoding import from_json
from vidcheck.system.files import file_digest

_COMPOSED = (LEFT_OUT, GOOD_EPISODES, PIPED_LIST, "metadata.csv", "metadata.jsonl", "metadata.parquet")


def journal_path(layout: Layout) -> Path:
    return layout.work_dir / "placed.jsonl"


def entries_of(layout: Layout, checked: CheckedCorpus) -> list[Placed]:
    """Return an entry for each file that is plainly vidcheck's. Raises UsageError for another corpus."""
    path = journal_path(layout)
    if not path.is_file():
        return []
    made_from = _read_names(path)
    _refuse_other_corpus(layout, checked, list(made_from))
    mended_digests = _mended_digests(layout)
    composed = {*_COMPOSED, *(os.path.basename(one.stored.source) for one in checked.corpus.lists)}
    entries = []
    for name, source in made_from.items():
        file, original = layout.dest_dir / name, path_of_key(layout.root, name)
        if file.is_symlink():
            target = os.readlink(file)
            if target == original or (name.startswith("outside/") and checked.runs.has(Address(target))):
                entries.append(Placed(name=name, target=target))
        elif file.is_file():
            digest = file_digest(file)
            is_untouched = file.stat().st_mtime_ns <= path.stat().st_mtime_ns
            is_as_written = is_untouched and _is_composed(name, source, composed)
            if digest == source or digest in mended_digests or is_as_written:
                # Its origin's version is not known, so it will be set aside rather than removed.
                origin = None if file.name == LEFT_OUT else Origin(original)
                entries.append(
                    Placed(name=name, size_bytes=file.stat().st_size, digest=digest, origin=origin)
                )
    return entries + _list_folders(entries)


def _read_names(journal: Path) -> dict[str, str]:
    """Return what each name in the journal was made from."""
    made_from: dict[str, str] = {}
    for line in journal.read_bytes().splitlines():
        with contextlib.suppress(ValueError):
            made_from.update([from_json(line, tuple[str, str])])
    return made_from


def _is_composed(name: str, source: str, composed_names: set[str]) -> bool:
    """Return whether a name is that of a list, a report or an archive which vidcheck writes itself."""
    if source and is_archive_name(name):
        return True
    return PurePosixPath(name).name.removeprefix("vidcheck-") in composed_names


def _list_folders(entries: list[Placed]) -> list[Placed]:
    folders = {str(folder) for entry in entries for folder in PurePosixPath(entry.name).parents[:-1]}
    return [Placed(name=folder, is_folder=True) for folder in sorted(folders)]


def _refuse_other_corpus(layout: Layout, checked: CheckedCorpus, names: list[str]) -> None:
    """Refuse a destination in which at least half of the videos and archives are strange to this corpus."""
    bases = {address.base for address in (*checked.runs.addresses(), *checked.corpus.loose)}
    bases.update(checked.corpus.archives)
    known = strange = 0
    for name in names:
        file = layout.dest_dir / name
        if not (is_video_name(name) or is_archive_name(name)) or not file.exists():
            continue
        original = os.readlink(file) if file.is_symlink() else path_of_key(layout.root, name)
        is_table = bool(checked.corpus.cameras) and not is_video_name(name)
        has_left = not Address(original).is_remote and not os.path.exists(original)
        if original in bases:
            known += 1
        elif not (is_table or has_left):
            strange += 1
    if strange and strange >= known:
        raise UsageError(f"{layout.dest_dir} holds another corpus. Give each its own --dest")


def _mended_digests(layout: Layout) -> set[str]:
    digests = set()
    for path in (layout.work_dir / RECEIPTS_DIR).glob("*.json"):
        with contextlib.suppress(ValueError):
            digests.add(from_json(path.read_bytes(), Receipt).output_digest)
    return digests
