"""`dataset`, with real torch and a real DALI iterator."""

import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from make_samples import numbered_picture
from PIL import Image
from support import VIDCHECK, codes, finding, started, vidcheck, wait_until

pytestmark = [pytest.mark.torch, pytest.mark.xdist_group("dataset")]

FACTORIES = Path(__file__).with_name("factories.py")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    files = tmp_path_factory.mktemp("files")
    (files / "bad.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    for number in range(10):
        Image.fromarray(numbered_picture(number)).save(files / f"{number}.png")

    def run(name, *flags, against=None, form="jsonl"):
        flags += ("--against", f"{FACTORIES}:{against}") if against else ()
        return vidcheck("dataset", f"{FACTORIES}:{name}", "--format", form, *flags, env={"FILES": str(files)})

    return run


@pytest.fixture(scope="module")
def faulty(dataset):
    return dataset("Faulty", "--timeout", 2).records


def test_only_the_faulty_samples_are_blamed(faulty):
    assert {int(path) for path, record in faulty.items() if record["status"] != "ok"} == set(range(1, 10))
    assert len(faulty) == 16


def test_a_failure_gives_its_first_exception_line_output_and_files(faulty):
    found = finding(faulty["1"], "sample-error")
    details = found["details"]
    assert (found["index"], details["when"]) == (1, "always")
    assert found["message"].startswith("AttributeError: 'NoneType'")
    assert (details["raised_as"], "cv2.imread" in details["source"]) == ("RuntimeError: could not load", True)
    assert "loading the odd one" in details["printed"]
    assert [Path(path).name for path in details["files"]] == ["bad.png"]


def test_a_failure_that_comes_sometimes_gives_the_seed_that_repeats_it(faulty):
    details = finding(faulty["2"], "sample-error")["details"]
    assert details["when"] == "sometimes"
    assert random.Random(details["seed"]).random() < 0.3


@pytest.mark.parametrize(
    ("index", "code", "when"),
    [
        (3, "sample-error", "workers-only"),
        (4, "not-finite", "always"),
        (5, "empty-tensor", "always"),
        (7, "hang", "always"),
        (8, "crash", "always"),
        (9, "crash", "workers-only"),
    ],
)
def test_each_kind_of_failure_is_named(faulty, index, code, when):
    found = finding(faulty[str(index)], code)
    assert (found["index"], found["details"]["when"]) == (index, when)
    assert ("bus error" in found["message"]) == (code == "crash")


def test_a_death_that_torch_overlooks_is_no_hang(dataset):
    assert codes(dataset("DiesUnnoticed", "--timeout", 2, "--jobs", 1).record) == {"crash"}


@pytest.mark.parametrize(("death", "status"), [("SIGBUS", "error"), ("SIGKILL", "unchecked")])
def test_a_worker_that_dies_handing_over_a_tensor_costs_only_its_own_sample(
    dataset, monkeypatch, death, status
):
    monkeypatch.setenv("DEATH", death)
    records = dataset("DiesHandingOver").records
    assert [record["status"] for record in records.values()] == ["ok", "ok", status, "ok"]
    assert death in records["2"]["findings"][0]["message"]


def test_a_hang_gives_its_line_and_file(faulty):
    details = finding(faulty["7"], "hang")["details"]
    line = FACTORIES.read_text().splitlines()[int(details["line"].rpartition(":")[2]) - 1]
    assert ("time.sleep(1000)" in line, details["files"][0].endswith("bad.png")) == (True, True)


def test_shapes_are_judged_by_the_users_own_collate_function(faulty, dataset):
    assert "(1, 8, 8) and in most samples (3, 8, 8)" in finding(faulty["6"], "will-not-collate")["message"]
    assert dataset("ragged_with_own_collate").code == 0


def test_workers_that_share_a_file_are_noticed(dataset):
    assert "differs-in-workers" in {code for record in dataset("SharesFile").lines for code in codes(record)}


def test_an_iterator_says_where_it_failed_and_that_the_rest_is_unchecked(dataset):
    printed = dataset("stream", form="text").out
    for text in ("error  index 3", "KeyError: 'shard 2'. It fails always", "cannot go on past a failure"):
        assert text in printed


@pytest.mark.parametrize(
    ("name", "expected"),
    [("StallsAlone", ["unchecked"] * 4), ("stalls_after_a_nan", ["ok", "error", "unchecked"])],
)
def test_a_stopped_sweep_calls_nothing_ok_that_it_had_not_finished(tmp_path, name, expected):
    marker = tmp_path / "stalled"
    command = [*VIDCHECK, "dataset", f"{FACTORIES}:{name}", "--jobs", "1", "--format", "jsonl"]
    env = {**os.environ, "STALL_MARKER": str(marker)}
    with started(command, env=env, stdout=subprocess.PIPE) as process:
        wait_until(marker.exists)
        process.send_signal(signal.SIGINT)
        statuses = [json.loads(line)["status"] for line in process.stdout]
    assert (process.returncode, statuses) == (130, expected)


def test_a_factory_that_fails_or_is_absent_gets_one_line(dataset):
    broken, absent = dataset("broken"), dataset("absent")
    assert (broken.code, "annotations.json" in broken.err, absent.code) == (3, True, 2)


def test_equal_pipelines_agree_across_environments(dataset):
    outcome = dataset("dali_partial", against=f"dali_partial@{sys.executable}")
    assert (outcome.code, outcome.record["findings"]) == (0, [])
    assert codes(dataset("dali_partial", against="plain").record, "error") == set()


@pytest.mark.parametrize(
    ("other", "words"),
    [("dali_fill", "second has a padded last batch"), ("dali_drop", "second has dropped its last batch")],
)
def test_the_last_batch_is_named(dataset, other, words):
    record = dataset("dali_partial", against=other).record
    assert (codes(record), words in finding(record, "last-batch")["message"]) == ({"last-batch"}, True)


def test_order_axes_channels_and_scale_are_all_named_at_once(dataset):
    record = dataset("plain", against="torch_style").record
    assert codes(record) == {"other-order", "other-layout", "channels-swapped", "other-dtype", "other-range"}


def test_a_changed_sample_is_found_by_psnr(dataset):
    record = dataset("plain", against="one_spoiled").record
    assert [(found["code"], found["index"]) for found in record["findings"]] == [("samples-differ", 6)]
    assert "1 of 10 samples" in record["findings"][0]["message"]


@pytest.mark.parametrize("names", [("plain", "stuck_on_the_first"), ("stuck_on_the_first", "plain")])
def test_a_repeated_sample_replaces_no_other(dataset, names):
    record = dataset(names[0], against=names[1]).record
    assert (record["status"], "9 of 10 samples" in finding(record, "samples-differ")["message"]) == (
        "error",
        True,
    )


def test_text_is_compared_through_batching_and_shuffling(dataset):
    assert codes(dataset("captioned", against="captioned_batches").record) == {"other-order"}
    found = finding(dataset("one_miscaptioned", against="captioned_batches").record, "samples-differ")
    assert (found["index"], "'clip 8' against 'clip 7'" in found["message"]) == (7, True)


def test_a_part_that_cannot_be_compared_is_not_passed(dataset):
    outcome = dataset("with_objects", against="with_objects")
    assert (outcome.code, outcome.record["status"]) == (3, "unchecked")


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("label_out_of_range", (), {"7": ("error", {"will-not-collate"})}),
        ("collate_divides_by_zero", (), dict.fromkeys("01", ("error", {"not-finite"}))),
        ("one_flipped", (), {"3": ("error", {"will-not-collate"})}),
        ("bucketed_detections", (), {"0": ("warning", {"empty-tensor"})}),
        ("own_generator", ("--seeds", 40), {"3": ("error", {"sample-error"})}),
    ],
)
def test_samples_are_drawn_and_collated_as_in_training(dataset, name, flags, expected):
    records = dataset(name, "--jobs", 1, *flags).records
    assert {path: (r["status"], codes(r)) for path, r in records.items() if r["status"] != "ok"} == expected


def test_whole_numbers_get_no_tolerance(dataset):
    assert codes(dataset("numbered_frames", against="misnumbered_frames").record, "error") == {
        "samples-differ"
    }


def test_the_parts_of_a_dict_find_those_of_a_tuple(dataset):
    assert dataset("as_dicts", against="as_tuples").record["findings"] == []


def test_samples_that_fail_alike_are_shown_once(tmp_path):
    source = "class Reads:\n    def __len__(self): return 9\n"
    source += "    def __getitem__(self, index): return int(open(f'{index // 3}.txt').read())\n"
    (tmp_path / "mine.py").write_text(source)
    for number, text in enumerate(["1", "x", "y"]):
        (tmp_path / f"{number}.txt").write_text(text)
    printed = vidcheck("dataset", "mine.py:Reads", cwd=tmp_path).out
    assert (printed.count("sample-error"), printed.count("3 opened ")) == (1, 2)
    assert "6 samples fail alike (ValueError, at " in printed
