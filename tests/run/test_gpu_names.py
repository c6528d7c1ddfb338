"""A record names the card that its loader ran on, on a pretend machine with several."""

import csv
import io
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace
from support import STAND_INS, check, stand_in, vidcheck

from vidcheck.results.manifests import read_manifests
from vidcheck.results.records import result_of
from vidcheck.results.settings import Environment, LoaderInfo
from vidcheck.run.ray_pool import _without_gpu_names
from vidcheck.run.resume import fingerprint_of

ON_A = LoaderInfo(id="x", name="x", device="gpu", gpu="Card A")
TAKES_THE_LAST_GPU = """
import ctypes
os.environ["CUDA_VISIBLE_DEVICES"] = "0,1,2"
cuda = ctypes.CDLL("libcuda.so.1")
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(None, 2)
"""


@pytest.fixture
def on_cards(tmp_path, monkeypatch):
    source = Path(__file__).with_name("pretend_gpus.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", tmp_path / "libcuda.so.1"], check=True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def run(cards, *arguments, loader=None, **env):
        env |= {"LD_LIBRARY_PATH": str(tmp_path), "PRETEND_GPUS": cards}
        return check(*arguments, "--device", "gpu", loaders=[loader or stand_in("Faithful")], env=env)

    return run


def cards_in(outcome):
    return sorted(result["gpu"] for record in outcome.lines for result in record["loaders"])


@pytest.mark.nvcc  # for its C compiler
def test_each_record_names_its_card_and_stands_only_while_that_is_there(on_cards, corpus, tmp_path):
    root, run = corpus("h264_clean.mp4", "vp9_clean.mp4"), tmp_path / "run"
    first = on_cards("ABC", root, "--jobs", 2, "--out", run, CUDA_VISIBLE_DEVICES="2,0")
    assert cards_in(first) == ["Card A", "Card C"]
    assert "Decoded on: Card A, Card C." in first.err
    assert "gpu (Card C)" in vidcheck("report", run).out
    rows = csv.DictReader(io.StringIO(vidcheck("report", run, "--format", "csv").out))
    assert sorted(row["gpu"] for row in rows) == ["Card A", "Card C"]
    assert "gpu (Card A)" in vidcheck("report", run, "--format", "html").out
    assert 'name="gpu" value="Card A, Card C"' in vidcheck("report", run, "--format", "junit").out
    assert "Resumed: 2" in on_cards("CA", root, "--jobs", 1, "--out", run).err
    without_a = on_cards("CB", root, "--jobs", 1, "--out", run)
    assert (cards_in(without_a), "Resumed: 1" in without_a.err) == (["Card C"] * 2, True)


@pytest.mark.nvcc
def test_an_adapter_that_takes_another_card_is_found_out_and_diff_says_so(on_cards, corpus, tmp_path):
    root, adapter = corpus("h264_clean.mp4"), tmp_path / "adapter.py"
    adapter.write_text(STAND_INS.read_text() + TAKES_THE_LAST_GPU)
    assert cards_in(on_cards("ABC", root, "--out", tmp_path / "a")) == ["Card A"]
    assert cards_in(on_cards("ABC", root, "--out", tmp_path / "c", loader=f"{adapter}:Faithful")) == [
        "Card C"
    ]
    changes = vidcheck("diff", tmp_path / "a", tmp_path / "c")
    assert (changes.code, "the GPU was Card A, and is Card C" in changes.out) == (0, True)


def test_a_loader_that_fell_back_to_the_cpu_names_no_card():
    assert result_of(ON_A, "agrees").gpu == "Card A"
    assert result_of(replace(ON_A, device="cpu"), "agrees").gpu is None


def test_a_card_changes_the_fingerprint_but_does_not_part_the_nodes_of_a_cluster():
    (manifest,) = read_manifests(Path(__file__).parent.parent / "results/format-1/run")
    on_a = Environment(vidcheck_version="1", pyav_version="1", loaders=(ON_A,))
    on_b = replace(on_a, loaders=(replace(ON_A, gpu="Card B"),))
    assert fingerprint_of(manifest.settings, on_a) != fingerprint_of(manifest.settings, on_b)
    assert _without_gpu_names(on_a) == _without_gpu_names(on_b)
