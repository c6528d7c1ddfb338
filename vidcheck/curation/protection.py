"""Where a command may write. No output takes the place of a source, under whichever name it is reached."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from vidcheck.curation.checked import CheckedCorpus
from vidcheck.errors import UsageError
from vidcheck.run.merged import MergedRuns
from vidcheck.sources.addresses import TAR_ENDINGS, is_inside, located
from vidcheck.sources.corpus import Corpus
from vidcheck.sources.folders import is_video_name, walk

_RUN_PARTS = ("run.json", "records", "writers", "lists", "forgotten", "evidence", "archives")


def refuse_to_replace_source(output: Path, runs: MergedRuns) -> None:
    """Raise UsageError if `output` is a part of a run folder, a video, or a file that the corpus has."""
    if any(is_inside(output, run.path / part) for run in runs.runs for part in _RUN_PARTS):
        raise UsageError(f"{output} is a part of the run folder, and is never overwritten")
    if not output.exists():
        return
    corpus, name = CheckedCorpus(runs, is_brief=True).corpus, output.resolve().name
    is_of_corpus = is_video_name(name) or name.lower().endswith(TAR_ENDINGS) or corpus.folder_around(output)
    if is_of_corpus or any(_is_same(output, file) for file in _files_of(runs, corpus)):
        raise UsageError(
            f"{output} is a file of the checked corpus, and is never overwritten; give --output another name"
        )


def refuse_dest_in_corpus(dest_dir: Path, checked: CheckedCorpus) -> None:
    """Raise UsageError if a destination lies in one of the corpus's folders, or holds the corpus."""
    corpus = checked.corpus
    overlap = corpus.folder_around(dest_dir)
    if overlap is None:
        addresses = checked.runs.addresses() if dest_dir.exists() else ()
        of_videos = (key for key, _ in itertools.groupby(os.path.dirname(one.base) for one in addresses))
        folders = itertools.chain([corpus.root], corpus.folders, corpus.linked_folders, of_videos)
        overlap = next((folder for folder in folders if is_inside(folder, dest_dir)), None)
    if overlap is not None:
        raise UsageError(f"--dest must lie apart from the corpus, {overlap}, which is never written to")


def _files_of(runs: MergedRuns, corpus: Corpus) -> Iterator[str]:
    yield from (address.base for address in runs.addresses())
    for manifest in runs.manifests:
        sources = (*manifest.sources, *(stored.source for stored in manifest.lists))
        yield from (located(manifest.working_dir, source) for source in sources)
    # The corpus also has what was excluded, or has come since.
    yield from (address.base for unit in corpus.units() for address, _ in unit.videos)
    yield from (*corpus.archives, *(video_list.original for video_list in corpus.lists))
    for top in corpus.folders:
        yield from (f"{folder}/{name}" for folder, names in walk(top) for name in names or ())


def _is_same(output: Path, file: str) -> bool:
    return os.path.exists(file) and output.samefile(file)
