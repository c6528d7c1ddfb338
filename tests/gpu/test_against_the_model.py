"""Every sample through DALI's GPU loaders, against what the simulated GPU is stored to do."""

import os

import pytest
from gpu.model_table import differences, table
from msgspec.structs import replace
from support import ROOT, SAMPLES, check

from vidcheck import open_run
from vidcheck.pytest_plugin.verdict import behaviours
from vidcheck.results.baseline import Behaviour, KnownFault, read_baseline, write_baseline

MODEL = ROOT / "tests/baselines/simulated-gpu.json"
SPECS = ("dali", "dali-decoder")
SIMULATED = {"Simulated GPU"}

RIGHT = Behaviour(
    checked=True,
    outcome="agrees",
    version="2.0.0",
    gpu="Simulated GPU",
    frames_declared=72,
    frames_decoded=72,
    pixels_digest="aa",
)
SHIFTED = replace(RIGHT, outcome="differs", faults=(KnownFault("wrong-frame", "probe", 24, 3),))


def gpus_in(baseline):
    return {entry.gpu for loaders in baseline.values() for entry in loaders.values() if entry.gpu}


@pytest.mark.gpu
def test_the_samples(request, tmp_path):
    """On hardware a difference is the model's fault, so it is shown and fails nothing."""
    chosen = os.environ.get("VIDCHECK_TEST_SAMPLES", "").split()
    sources = [SAMPLES / name for name in chosen] or [SAMPLES]
    # With a shorter timeout, a busy machine can make one of dali-decoder's slow calls look like a hang.
    outcome = check(*sources, "--device", "gpu", "--timeout", 5, "--out", tmp_path / "run", loaders=SPECS)
    assert outcome.code in (0, 1), outcome.err
    card = {}
    for record in open_run(tmp_path / "run"):
        card[record.path] = {key: one for spec in SPECS for key, one in behaviours(record, spec).items()}
    assert gpus_in(card)
    if os.environ.get("VIDCHECK_REWRITE_MODEL") == "1":
        assert gpus_in(card) == SIMULATED
        write_baseline(MODEL, read_baseline(MODEL) | card if chosen else card)
    model = {name: entries for name, entries in read_baseline(MODEL).items() if name in chosen or not chosen}
    if gpus_in(card) == SIMULATED:
        assert not differences(model, card), f"{table(model, card)}\n\n`make simulated-baseline` rewrites it."
    request.node.user_properties.append(("model_table", table(model, card)))


def test_the_stored_results_are_of_every_sample_and_say_that_they_are_simulated():
    model = read_baseline(MODEL)
    assert model.keys() == {path.name for path in SAMPLES.iterdir() if path.suffix not in (".md", ".py", "")}
    assert gpus_in(model) == SIMULATED


@pytest.mark.parametrize(
    ("expected", "seen", "says"),
    [
        (RIGHT, RIGHT, None),
        (SHIFTED, SHIFTED, None),
        (RIGHT, SHIFTED, "differs, declares 72, gives 72, wrong-frame at probe 24 x3"),
        (SHIFTED, RIGHT, "agrees, declares 72, gives 72"),
        (SHIFTED, replace(SHIFTED, faults=(KnownFault("wrong-frame", "probe", 24, 2),)), "24 x2"),
        (RIGHT, replace(RIGHT, frames_declared=71), "declares 71"),
        (RIGHT, replace(RIGHT, pixels_digest="bb"), "only the pixels: bb"),
        (RIGHT, replace(RIGHT, checked=False), "not checked"),
        (RIGHT, None, "no result"),
    ],
)
def test_the_table_has_each_difference_in_either_direction(expected, seen, says):
    model = {"a.mp4": {"dali-reader": expected}, "b.mp4": {"dali-reader": RIGHT}}
    card = {"a.mp4": {}, "b.mp4": {"dali-reader": replace(RIGHT, gpu="H100")}}
    if seen:
        card["a.mp4"]["dali-reader"] = replace(seen, gpu="H100")
    title, *lines = table(model, card).splitlines()
    assert title.startswith("DALI 2.0.0 on H100, against DALI 2.0.0 on Simulated GPU: ")
    if says is None:
        assert (title.endswith("none of the 2 samples differs."), lines) == (True, [])
    else:
        (row,) = lines[3:]
        assert row.startswith("| a.mp4") and says in row.split("|")[4]
