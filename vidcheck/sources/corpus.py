"""From the user's sources to the items of a run, each once."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from vidcheck.errors import UsageError
from vidcheck.sources.folders import is_video_name, walk


@dataclass
class Corpus:
    root: str = "/"
    paths: dict[str, None] = field(default_factory=dict)  # absolute, in the order found
    folders: list[str] = field(default_factory=list)  # those given as sources
    other_endings: Counter[str] = field(default_factory=Counter)  # of files in them that were passed over

    def name_of(self, path: str) -> str:
        prefix = os.path.join(self.root, "")
        return path.removeprefix(prefix) if path.startswith(prefix) else os.path.relpath(path, self.root)


def find_corpus(sources: Sequence[str], root: str | None = None) -> Corpus:
    """Raises UsageError."""
    if root is not None and not os.path.isdir(root):
        raise UsageError(f"the root {root} is not a folder")
    corpus = Corpus()
    bases = []
    for source in sources:
        path = os.path.abspath(source)
        if os.path.isdir(path):
            _add_folder(corpus, path)
            bases.append(path)
        elif os.path.lexists(path):
            corpus.paths[path] = None
            bases.append(os.path.dirname(path))
        else:
            raise UsageError(f"{source} does not exist")
    corpus.root = os.path.abspath(root) if root is not None else os.path.commonpath(bases or [os.getcwd()])
    return corpus


def is_inside(path: str | os.PathLike[str], folder: str | os.PathLike[str]) -> bool:
    return os.path.join(os.path.realpath(path), "").startswith(os.path.join(os.path.realpath(folder), ""))


def _add_folder(corpus: Corpus, top: str) -> None:
    corpus.folders.append(top)
    for folder, names in walk(top):
        if names is None:
            corpus.paths[folder] = None  # its record will say why it cannot be read
        for name in names or ():
            if is_video_name(name):
                corpus.paths[os.path.join(folder, name)] = None
            else:
                corpus.other_endings[os.path.splitext(name)[1].lower()] += 1
