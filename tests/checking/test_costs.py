"""What a run may spend, counted and not timed."""

import contextlib

import pytest
from support import SAMPLES

from vidcheck.checking import plan as planning
from vidcheck.checking.loader_session import LoaderSession
from vidcheck.checking.video import VideoChecker
from vidcheck.media import reference
from vidcheck.results.settings import Settings
from vidcheck.sources.items import Item
from vidcheck.workers.pulse import Pulse
from vidcheck.workers.specs import specs_of


def test_four_loaders_share_one_reference_decode(tmp_path, monkeypatch):
    settings = Settings(loaders=("dali", "decord", "opencv", "pyav"), device="cpu")
    video, opened, open_video = str(SAMPLES / "h264_clean.mp4"), [], reference.open_video
    monkeypatch.setattr(
        reference, "open_video", lambda path, index: opened.append(path) or open_video(path, index)
    )
    with contextlib.ExitStack() as stack:
        pulse = stack.enter_context(contextlib.closing(Pulse()))
        sessions = [
            LoaderSession(spec, settings, 0, str(tmp_path), pulse)
            for spec in specs_of(settings, False, "/", None)
        ]
        for session in sessions:
            stack.callback(session.close)
        record, _ = VideoChecker(settings, sessions, [], None, pulse.beat).check(Item(path=video, name="a"))
    assert ([result.frames_identical for result in record.loaders], opened.count(video)) == ([72] * 4, 1)


@pytest.mark.parametrize(("free_gb", "jobs"), [((80,), 16), ((7,), 2), ((80, 7), 4), ((1,), 1)])
def test_free_gpu_memory_bounds_the_default_jobs(free_gb, jobs, monkeypatch):
    monkeypatch.setattr(planning, "usable_cpus", lambda: 16)
    settings = Settings(loaders=("dali",))
    specs, free_bytes = tuple(specs_of(settings, True, "/", None)), tuple(gb << 30 for gb in free_gb)
    assert planning.Plan(settings=settings, specs=specs, gpu_free_bytes=free_bytes).default_jobs() == jobs
