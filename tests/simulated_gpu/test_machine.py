"""States of a GPU that only the simulated one gives on demand."""

import pytest
from support import SAMPLES, check, finding, result, stand_in

pytestmark = pytest.mark.simulated

CLEAN = SAMPLES / "h264_clean.mp4"


def test_a_full_gpu_leaves_a_video_unchecked():
    outcome = check(CLEAN, loaders=["dali-reader"], env={"SIMULATED_GPU_FULL_WHILE": str(CLEAN)})
    assert (outcome.code, outcome.record["status"]) == (3, "unchecked")
    assert "fewer --jobs" in finding(outcome.record, "not-checked")["message"]


def test_loaders_take_turns_on_an_exclusive_gpu(corpus, tmp_path):
    root = corpus("h264_clean.mp4", "h264_nearly_still.mp4")
    outcome = check(
        root, "--jobs", 2, loaders=["dali"], env={"SIMULATED_GPU_EXCLUSIVE": str(tmp_path / "lock")}
    )
    assert [[entry["outcome"] for entry in record["loaders"]] for record in outcome.lines] == [
        ["agrees"] * 2
    ] * 2
    assert "exclusive-process mode" in outcome.err


def test_a_users_adapter_is_given_one_gpu_and_a_fresh_process_after_a_cuda_error(corpus):
    root = corpus({"a_poison.mp4": "h264_clean.mp4", "b.mp4": "h264_clean.mp4"})
    loaders, env = [stand_in("KeepsCudaErrors")], {"CUDA_VISIBLE_DEVICES": "0,7"}
    records = check(root, "--device", "gpu", "--jobs", 1, loaders=loaders, env=env).records
    assert "illegal memory access on device 0" in finding(records["a_poison.mp4"], "loader-error")["message"]
    assert (records["b.mp4"]["findings"], result(records["b.mp4"], "KeepsCudaErrors")["device"]) == (
        [],
        "gpu",
    )


def test_a_process_is_replaced_before_its_decoders_can_fill_the_gpu(corpus):
    root = corpus({f"{number}.mp4": "h264_clean.mp4" for number in range(30)})
    records = check(root, "--device", "gpu", "--jobs", 1, loaders=[stand_in("Leaks")]).lines
    assert [record["findings"] for record in records] == [[]] * 30
