"""A LeRobot dataset among other videos."""

import pytest
from robot_datasets import write_dataset
from support import check, vidcheck

from vidcheck import open_run
from vidcheck.loaders import specs
from vidcheck.results.manifests import gaps_in, manifest_of, read_manifests
from vidcheck.results.settings import Settings
from vidcheck.run.groups import groups_of
from vidcheck.run.job import Job
from vidcheck.run.request import Scope
from vidcheck.sources.globs import PathRules


@pytest.fixture
def root(corpus):
    folder = corpus({"other.mp4": "h264_clean.mp4"})
    write_dataset(folder / "robot", "v2.1", [None])
    return folder


def loaders_by_folder(root, settings, exclude=()):
    job = Job(Scope(sources=[str(root)], rules=PathRules(exclude=exclude)), settings)
    return [
        (
            {item.key.split("/")[0] for item in group.items(job.selection)},
            group.settings.loaders,
            group.settings.loader_options,
        )
        for group in groups_of(job.corpus, job.selection, settings)
    ]


def test_only_the_dataset_gets_the_loader_and_options_of_lerobot(root, monkeypatch):
    monkeypatch.setattr(specs, "_is_installed", lambda *_: True)
    as_lerobot, as_usual = ({"robot"}, ("torchcodec",), {"seek_mode": "approximate"}), ({"other.mp4"}, (), {})
    assert loaders_by_folder(root, Settings()) == [as_lerobot, as_usual]
    assert loaders_by_folder(root, Settings(), ["robot"]) == [as_usual]
    assert loaders_by_folder(root, Settings(), ["other.mp4"]) == [as_lerobot]
    assert loaders_by_folder(root, Settings(loaders=("pyav",))) == [({"robot", "other.mp4"}, ("pyav",), {})]


@pytest.mark.slow
def test_each_video_is_stored_with_its_own_loaders_and_is_resumed(root, tmp_path):
    run = tmp_path / "run"
    assert len(check(root, "--out", run, "--jobs", 1, "--loader-option", "step=4").records) == 3
    for record in open_run(run):
        manifest = manifest_of(run, record.fingerprint)  # by which `fix` proves it
        ran = {result.id for result in record.loaders}
        assert ran == {info.id for info in manifest.environment.loaders}
        is_other = record.path == "other.mp4"
        assert any(name.startswith("dali") for name in ran) == is_other
        assert ("step" in manifest.settings.loader_options) == is_other
    assert gaps_in(read_manifests(run)) == []
    again = check(root, "--out", run, "--jobs", 1, "--loader-option", "step=4")
    assert "Resumed: 3" in again.err and "other settings" not in again.err


def test_an_option_that_neither_loader_takes_is_refused_before_any_work(root, tmp_path):
    outcome = vidcheck("check", root, "--out", tmp_path / "run", "--loader-option", "stpe=4")
    assert (outcome.code, "has the option stpe" in outcome.err) == (2, True)
    assert not (tmp_path / "run").exists()


def test_a_run_that_stops_after_the_dataset_is_not_whole(root, tmp_path):
    records = Job(Scope(sources=[str(root)], out=tmp_path / "run", jobs=1), Settings(quick=True)).records()
    assert [next(records).path.split("/")[0] for _ in range(3)] == ["robot", "robot", "other.mp4"]
    records.close()
    manifests = read_manifests(tmp_path / "run")
    assert [manifest.finished for manifest in manifests] == [False, False]
