"""What a run may spend, counted and not timed."""

import contextlib

import pytest
from support import SAMPLES, needs

from vidcheck.loaders.specs import specs_of
from vidcheck.media import reference
from vidcheck.results.settings import Settings
from vidcheck.run import plan as planning
from vidcheck.run.tasks import CheckTask
from vidcheck.run.worker_main import start_loaders
from vidcheck.sources.items import Item
from vidcheck.sources.storage.stored_files import Stamp


class Fetched(Item, frozen=True):
    """An item that is no file until it is asked to be one, as a member of an archive would be."""

    kind = "video"
    copy: str

    def stamp(self):
        return Stamp()

    @contextlib.contextmanager
    def made_local(self, *_):
        with open(self.copy, "xb") as file:  # a second fetch would fail
            file.write((SAMPLES / "h264_clean.mp4").read_bytes())
        yield self.copy


def test_four_loaders_share_one_fetch_and_one_reference_decode(tmp_path, monkeypatch):
    needs("dali", "decord", "opencv")
    plan = planning.make_plan(Settings(loaders=("dali", "decord", "opencv", "pyav"), device="cpu"))
    item, opened, open_video = (
        Fetched(key="shard#a.mp4", copy=str(tmp_path / "a.mp4")),
        [],
        reference.open_video,
    )
    monkeypatch.setattr(
        reference, "open_video", lambda path, index: opened.append(path) or open_video(path, index)
    )
    context = start_loaders(lambda *_: None, plan, 0, str(tmp_path))
    with contextlib.ExitStack() as stack:
        for supervisor in context.supervisors:
            stack.callback(supervisor.close)
        record = CheckTask(item).run(context)
    assert [result.frames_identical for result in record.loaders] == [72] * 4
    assert (record.path, opened.count(item.copy)) == ("shard#a.mp4", 1)


@pytest.mark.parametrize(("free_gb", "jobs"), [((80,), 16), ((9,), 2), ((80, 9), 4), ((1,), 1)])
def test_free_gpu_memory_bounds_the_default_jobs(free_gb, jobs, monkeypatch):
    monkeypatch.setattr(planning, "usable_cpus", lambda: 16)
    monkeypatch.setattr(planning, "usable_memory_bytes", lambda: 256 << 30)
    settings = Settings(loaders=("dali",))
    specs, free_bytes = tuple(specs_of(settings, True, "/", None)), tuple(gb << 30 for gb in free_gb)
    assert planning.Plan(settings=settings, specs=specs, gpu_free_bytes=free_bytes).jobs(None) == jobs
