"""Corpora that are searched for real, and run folders whose records are written by hand."""

import contextlib
import io
import os
import tarfile
from pathlib import Path

from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.curator import Curator
from vidcheck.curation.verdicts import Policy
from vidcheck.errors import BadFileError
from vidcheck.reports.clean_lists import CleanList
from vidcheck.results.records import (
    FileInfo,
    Finding,
    LoaderResult,
    Record,
    VideoInfo,
    damage_of,
    with_findings,
)
from vidcheck.results.settings import Environment, LoaderInfo, Settings
from vidcheck.run.merged import MergedRuns
from vidcheck.run.request import Scope, corpus_of
from vidcheck.run.store import RunStore
from vidcheck.run.tasks import CheckTask
from vidcheck.sources.discovery import CorpusSpec, find_corpus
from vidcheck.sources.items import FlawedShard, as_finding
from vidcheck.system.files import file_digest

TWO_SECONDS = VideoInfo(
    codec="h264", width=64, height=48, frames_from_packets=48, duration_seconds=2.0, fps=24.0
)
TRUNCATED = Finding(code="truncated", severity="error", message="it is cut off")


def found_in(sources, root=None, **spec):
    return find_corpus(CorpusSpec(list(map(os.fspath, sources)), root, **spec))


def keys_of(corpus):
    return [item.key for item in corpus.items()]


def paths_of(corpus):
    return [str(item.address) for item in corpus.items()]


def by_name(key):
    """A video whose name has `bad` in it is cut off, and any other is healthy."""
    return [TRUNCATED] if "bad" in key.rpartition("/")[2].rpartition("#")[2] else []


def write_run(run_dir, *sources, findings_of=by_name, loader="pyav", **scope):
    """Writes the run that `check` would, if each video lasted two seconds and had these findings."""
    settings = Settings(loaders=(loader,))
    scope = Scope(sources=list(map(os.fspath, sources)), out=Path(run_dir), **scope)
    corpus = corpus_of(scope, settings)
    found = Environment(vidcheck_version="0", pyav_version="0", loaders=(LoaderInfo(id=loader, name=loader),))
    with contextlib.closing(RunStore(scope, corpus)) as store, contextlib.closing(corpus):
        fingerprint = store.begin(settings, found, 0, None).fingerprint
        for item in corpus.items():
            task = CheckTask(item, fingerprint=fingerprint)
            store.keep(_record_of(task, findings_of(item.key), loader))
        store.finish(0, None)
    return str(run_dir)


def _record_of(task, findings, loader):
    item = task.item
    if isinstance(item, FlawedShard):
        return task.record_of(*item.findings)
    try:
        with as_finding(), item.made_local() as path:
            file = FileInfo(
                bytes=os.path.getsize(path), mtime_ns=item.stamp().mtime_ns, digest=file_digest(path)
            )
    except BadFileError as error:
        return task.record_of(damage_of(error))
    outcome = "differs" if any(one.loader and one.severity == "error" for one in findings) else "agrees"
    results = (LoaderResult(id=loader, name=loader, outcome=outcome),)
    record = Record(path=item.key, status="ok", frames=48, file=file, video=TWO_SECONDS, loaders=results)
    return task.finished(with_findings(record, findings))


@contextlib.contextmanager
def curator_of(*run_dirs, keep=(), **options):
    with contextlib.ExitStack() as stack:
        yield Curator(CheckedCorpus(MergedRuns(stack, list(map(str, run_dirs)))), Policy(keep), **options)


def good_list(*run_dirs, **options):
    with curator_of(*run_dirs, **options) as curator:
        CleanList(curator, wants_good=True).write(output := io.BytesIO(), None)
    return output.getvalue().decode()


def lay_out(folder, files):
    """Writes files, given as names or as {name: content}. A file without content holds its own name."""
    for name, content in (files if isinstance(files, dict) else {name: name for name in files}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def write_shard(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as shard:
        for name, content in (members if isinstance(members, dict) else dict.fromkeys(members, b"1")).items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            shard.addfile(header, io.BytesIO(content))
    return path
