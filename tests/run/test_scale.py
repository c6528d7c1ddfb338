"""What keeps a large corpus within one machine's means."""

import csv
import io

import pytest
from storage import shard
from support import SAMPLES, check, vidcheck

from vidcheck.cli.suspects import SuspectsEstimate
from vidcheck.results.records import Finding, Record
from vidcheck.results.run_folder import Run
from vidcheck.results.settings import Settings
from vidcheck.run import plan
from vidcheck.system.index import Spool
from vidcheck.system.resources import usable_memory_bytes


def test_a_spool_gives_all_its_values_to_each_reader():
    spool = Spool(range(7), at_a_time=3)
    assert (len(spool), list(zip(spool, spool, strict=True))) == (7, [(one, one) for one in range(7)])


def test_the_default_number_of_jobs_fits_the_memory(tmp_path, monkeypatch):
    for name, text in {"own": "0::/job", "info": "MemAvailable: 9000000 kB", "job/memory.max": 2**30}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(str(text))
    assert usable_memory_bytes(tmp_path, tmp_path / "own", tmp_path / "info") == 2**30
    monkeypatch.setattr(plan, "usable_cpus", lambda: 64)
    monkeypatch.setattr(plan, "usable_memory_bytes", lambda: 4 * 2**30)
    planned = plan.make_plan(Settings(loaders=("pyav",)))
    assert (planned.jobs(None), planned.jobs(9)) == (4, 9)


@pytest.mark.slow
def test_a_shard_reads_only_its_own_records(corpus, tmp_path):
    root, run = corpus({f"{number}.mp4": "h264_clean.mp4" for number in range(8)}), tmp_path / "run"
    parts = [check(root, "--quick", "--out", run, "--shard", f"{index}/2").records for index in range(2)]
    assert [{record.path for record in Run(run, (index, 2))} for index in range(2)] == list(map(set, parts))
    assert len(Run(run, (0, 3))) == 8


@pytest.mark.slow
def test_parquet_and_csv_say_what_is_ready_and_where_it_lies(corpus, tmp_path):
    import duckdb

    root, run, table = corpus("error_page.mp4"), tmp_path / "run", tmp_path / "out/results.parquet"
    shard(root / "s.tar", {"x.mp4": (SAMPLES / "h264_clean.mp4").read_bytes()})
    check(root, "--out", run, loaders=["pyav"])
    assert vidcheck("report", run, "--format", "parquet", "--output", table).code == 0
    query = f"SELECT path, ready, prospect, archive, member, frames, findings FROM '{table}'"
    assert duckdb.sql(query).fetchall() == [
        ("error_page.mp4", False, "needs a fresh copy", None, None, None, ["unreadable"]),
        ("s.tar#x.mp4", True, "ready", "s.tar", "x.mp4", 72, []),
    ]
    bad, good = csv.DictReader(io.StringIO(vidcheck("report", run, "--format", "csv").out))
    assert (bad["ready"], "HTML page" in bad["why_not_ready"]) == ("false", True)
    assert (good["ready"], good["archive"], good["member"]) == ("true", "s.tar", "x.mp4")


def test_a_long_check_mentions_suspects_once():
    plain = Record(path="a.mp4", status="ok")
    risky = Record(path="b.mp4", status="ok", findings=(Finding(code="edit-list", severity="note"),))

    def said(videos_left):
        estimate = SuspectsEstimate()
        told = (estimate.advice_after(one, videos_left, 200) for one in [risky, *[plain] * 9] * 50)
        return list(filter(None, told))

    assert said(36_000) == [
        "About 10.0 hours are left. --suspects would decode only the 10% with a risky trait, in about 1.5."
    ]
    assert said(100) == []


@pytest.mark.slow
def test_a_later_run_of_another_loader_does_not_vouch_for_what_the_first_never_read(corpus, tmp_path):
    root = corpus({"changed.mp4": "h264_clean.mp4", "same.mp4": "h264_clean.mp4"})
    check(root, "--out", tmp_path / "first", loaders=["decord"])
    corpus({"changed.mp4": "h264_edit_list.mp4", "new.mp4": "h264_edit_list.mp4"})
    check(root, "--out", tmp_path / "later", loaders=["pyav"])
    good = vidcheck("report", tmp_path / "first", tmp_path / "later", "--format", "good")
    assert good.out.splitlines() == [str(root / "same.mp4")]
