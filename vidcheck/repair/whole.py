"""`fix --whole`: put a corpus together from the good videos and the mended ones."""

import contextlib
import functools
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

import xxhash
from msgspec.structs import replace

from vidcheck.errors import BadFileError, UsageError
from vidcheck.plumbing.encoding import to_json
from vidcheck.plumbing.shell import printable
from vidcheck.plumbing.wording import count_of, first_few
from vidcheck.repair.placing import Placer, work_dir_of
from vidcheck.repair.tasks import output_name
from vidcheck.reports.clean_lists import CleanList, Move, lists_of
from vidcheck.reports.merged import MergedRuns
from vidcheck.reports.row_verdicts import RowJudge, Verdict
from vidcheck.results.episodes import EpisodeTally
from vidcheck.results.manifests import StoredList
from vidcheck.results.records import MIX, Record, with_findings
from vidcheck.results.repairs import Repair
from vidcheck.sources import expectations
from vidcheck.sources.addresses import address_under, is_archive_name, is_inside, name_under, split_member
from vidcheck.sources.archives import parquet
from vidcheck.sources.archives.formats import archive_format, is_parquet
from vidcheck.sources.archives.listing import Listings
from vidcheck.sources.archives.rewriting import Edits
from vidcheck.sources.folders import is_video_name, walk
from vidcheck.sources.items import video_at
from vidcheck.sources.lists.ranges import COLUMNS, range_keys
from vidcheck.sources.places import Place
from vidcheck.sources.urls import is_url

LEFT_OUT, GOOD_EPISODES = "left-out.tsv", "good-episodes.json"

_FOLDER_LISTS = ("metadata.csv", "metadata.jsonl", "metadata.parquet")  # Hugging Face's


class WholeCorpus:
    """Creating one raises UsageError for a request that cannot be met, before anything is mended."""

    def __init__(self, stack: contextlib.ExitStack, run_dir: str, dest_dir: Path) -> None:
        self._runs = runs = MergedRuns(stack, [run_dir])
        self._dest_dir, self._judge = Path(os.path.abspath(dest_dir)), RowJudge((), work_dir_of(dest_dir))
        self._folders = list(
            dict.fromkeys(folder for manifest in runs.manifests for folder in manifest.folders)
        )
        if any(
            manifest.settings.quick or manifest.settings.kind != "video" for manifest in runs.manifests[-1:]
        ):
            raise UsageError("--whole needs a run in which videos were decoded, so not one of --quick")
        if is_inside(runs.root, dest_dir) or any(is_inside(dest_dir, folder) for folder in self._folders):
            raise UsageError(f"--dest must lie apart from the corpus, {runs.root}, which is never written to")
        if is_url(runs.root) and any(record.episodes for record in runs):
            raise UsageError("--whole needs a LeRobot dataset to be local; download it first")
        self._placer = Placer(self._dest_dir)
        self._left_out: dict[str, str] = {}  # by key, with the reason
        self._tally: Counter[str] = Counter()
        self._episodes = EpisodeTally()

    def located(self, repair: Repair) -> Repair:
        """With the place that its output will have, if that is a file of its own."""
        address = address_under(self._runs.root, repair.path)
        if split_member(address)[1] or not self._stands_in(address, self._runs.get(address), repair):
            return repair
        return replace(repair, output=str(self._dest_dir / self._name_of(address)))

    def _stands_in(self, address: str, record: Record | None, repair: Repair | None) -> bool:
        """A retimed file would change what a row in seconds shows, so it stands only for one that failed."""
        if repair is None or self._judge.verdict(address, record).repair is None:
            return False
        return not repair.retimed or RowJudge().verdict(address, record).objection is not None

    def assemble(self) -> list[str]:
        """What there is to say of it."""
        archives: dict[str, dict[str, Verdict]] = defaultdict(dict)
        for record in (record for record in self._runs if record.kind != MIX):
            address = address_under(self._runs.root, record.path)
            archive, member = split_member(address)
            if is_archive_name(archive):
                archives[archive][member or ""] = self._judge.verdict(
                    address, record, None, _has_times(archive)
                )
            else:
                self._place_video(address, record, self._judge.verdict(address, record))
        for archive, verdicts in archives.items():
            self._place_archive(archive, verdicts)
        lists = [self._place_list(stored, path) for stored, path in lists_of(self._runs) if path]
        for folder in (folder for folder in self._folders if not is_url(folder)):
            self._mirror(folder, archives.keys())
        rows = (f"{printable(key)}\t{why}\n".encode() for key, why in sorted(self._left_out.items()))
        self._placer.write(self._free_name(LEFT_OUT), lambda file: file.writelines(rows))
        remarks = [*lists, *self._episode_remarks()]
        self._placer.finish()
        counts = [f"{self._tally[what]:,} {what}" for what in ("as they were", "mended")]
        return [
            *remarks,
            f"{self._dest_dir}: {', '.join(counts)}, {len(self._left_out):,} left out ({LEFT_OUT}).",
        ]

    def _name_of(self, address: str) -> str:
        """Where it stands in the new corpus."""
        key = name_under(self._runs.root, address)
        is_outside = is_url(key) or key.startswith(("/", "../")) or "/../" in key
        if is_outside and is_archive_name(key):
            return f"outside/{xxhash.xxh3_64_hexdigest(os.fsencode(key))}-{os.path.basename(key)}"
        return f"outside/{output_name(key, self._runs.runs[0])}" if is_outside else key

    def _free_name(self, name: str) -> str:
        return f"vidcheck-{name}" if self._placer.has(name) else name

    def _place_video(self, address: str, record: Record, verdict: Verdict) -> None:
        name = self._name_of(address)
        if record.episodes:  # its other episodes need it, and so it stays whatever is wrong with it
            cured = [found for found in record.findings if found.loader is None or not verdict.repair]
            self._episodes.add(with_findings(record, cured))
        elif verdict.objection:
            self._left_out[record.path] = f"{verdict.objection}: {_first_reason(record)}".rstrip(": ")
            return
        if verdict.repair and self._stands_in(address, record, verdict.repair):
            self._placer.link(name, verdict.repair.output or "", is_ours=True)
            self._tally["mended"] += 1
            return
        self._tally["as they were"] += 1
        if is_url(record.path):
            return  # its rows keep the URL
        if is_url(address):
            self._placer.write(name, functools.partial(_fetch, address), record.file.digest or "")
        elif os.path.exists(address):
            self._placer.link(name, address)

    def _place_archive(self, archive: str, verdicts: dict[str, Verdict]) -> None:
        key, place = name_under(self._runs.root, archive), Place(archive)
        listing = Listings(None).read(place)
        samples = archive_format(place).samples(listing.names, listing.sidecars or [])
        spoiled = {samples.get(name) for name, verdict in verdicts.items() if verdict.objection}
        kept: dict[str, str | None] = {}
        for name, (objection, repair) in verdicts.items():
            if samples.get(name) in spoiled:
                record = self._runs.get(f"{archive}#{name}" if name else archive)
                why = (
                    f"{objection}: {_first_reason(record)}" if objection and record else "with another video"
                )
                self._left_out[f"{key}#{name}" if name else key] = why.rstrip(": ")
            else:
                kept[name] = repair.output if repair else None
                self._tally["mended" if repair else "as they were"] += 1
        if not kept:
            return
        if not spoiled and not any(kept.values()) and not is_url(archive):
            self._placer.link(self._name_of(archive), archive)
            return
        stamps = [os.stat(path).st_mtime_ns for path in kept.values() if path]
        made_from = xxhash.xxh3_128_hexdigest(to_json([place.stamp()[1:], kept, stamps]))
        records = {name: self._runs.get(f"{archive}#{name}") for name in kept}
        edits = Edits(
            {name: record.file.digest or "" for name, record in records.items() if record},
            {name: path for name, path in kept.items() if path},
            {name for name, sample in samples.items() if sample in spoiled},
            listing.damage is not None,
        )
        try:
            self._placer.write(
                self._name_of(archive),
                functools.partial(archive_format(place).rewrite, place, edits),
                made_from,
            )
        except BadFileError as error:
            self._left_out[key] = f"with errors: {error}"

    def _place_list(self, stored: StoredList, path: str) -> str:
        base = name_under(self._runs.root, f"{stored.base_dir}/")
        base = "" if is_url(base) or base.startswith(("..", "/")) else base
        is_piped = stored.source == "standard input"
        name = self._free_name(
            os.path.join(base, "list.txt" if is_piped else os.path.basename(stored.source))
        )

        def new_address(address: str) -> str:
            is_placed = self._placer.has(placed := self._name_of(address))
            return str(self._dest_dir / placed) if is_placed else address

        clean = CleanList(self._runs, True, self._judge, move=Move(str(self._dest_dir / base), new_address))
        self._placer.write(name, functools.partial(clean.write_list, stored, path))
        return f"{self._dest_dir / name} is the list. {clean.tally_line()}"

    def _mirror(self, top: str, archives: Collection[str]) -> None:
        """Its other files, and its empty folders, without which the classes would get other numbers."""
        for folder, names in walk(top):
            (self._dest_dir / self._name_of(f"{folder}/")).mkdir(parents=True, exist_ok=True)
            for path in (f"{folder}/{name}" for name in names or ()):
                if self._placer.has(name := self._name_of(path)) or path in archives or self._runs.has(path):
                    continue
                if os.path.basename(path) in _FOLDER_LISTS:
                    self._place_list(StoredList(path, "", folder, expectations.NAMED), path)
                elif is_video_name(path):
                    self._left_out[name] = "unchecked"
                else:
                    self._placer.link(name, path)

    def _episode_remarks(self) -> Iterator[str]:
        for dataset in dict.fromkeys(dataset for dataset, _ in self._episodes.statuses):
            statuses = {
                index: status for (its, index), status in self._episodes.statuses.items() if its == dataset
            }
            good = sorted(index for index, status in statuses.items() if status in ("ok", "warning"))
            bad, name = sorted(statuses.keys() - set(good)), self._name_of(f"{dataset}/{GOOD_EPISODES}")
            self._placer.write(name, functools.partial(_write_json, good))
            remain = f"{count_of(len(bad), 'episode')} of {len(statuses):,} remain bad"
            which = f" ({first_few(bad)})" if bad else ""
            yield f"{remain}{which}. {self._dest_dir / name} lists the good ones."


def _first_reason(record: Record) -> str:
    is_telling = record.findings and record.status != "ok"
    return printable(f"{record.findings[0].code}: {record.findings[0].message}") if is_telling else ""


@functools.lru_cache(maxsize=4)
def _has_times(archive: str) -> bool:
    if is_parquet(archive):
        with contextlib.suppress(BadFileError, OSError), parquet.opened(Place(archive)) as file:
            return range_keys(file.schema_arrow.names, COLUMNS) is not None
    return False


def _fetch(address: str, file: BinaryIO) -> None:
    with video_at(address, "").made_local() as path, open(path, "rb") as local:
        shutil.copyfileobj(local, file)


def _write_json(value: object, file: BinaryIO) -> None:
    file.write(to_json(value) + b"\n")
