"""The forecast against the real `fn.readers.video`, kind against kind."""

import av
import pytest
from make_samples import encode, numbered, remux
from shared.chosen import FOR_THE_FORECAST
from shared.shared_runs import SETS, videos_of
from support import DALI_RELEASE, SAMPLES, check, findings

pytestmark = pytest.mark.gpu

READER = f"dali-reader{DALI_RELEASE}"
KINDS = {
    **dict.fromkeys(("hang", "crash"), "hang"),
    **dict.fromkeys(("refused", "loader-error", "unsupported"), "refusal"),
    **dict.fromkeys(("wrong-frame", "dropped-keyframe"), "shift"),
    "frame-count": "count",
}
# The reference loses frames that the packets promise, so its indices are not theirs.
DAMAGE = {"corrupt-frames", "lost-keyframe"}
# Each with what was missed, and what was predicted in vain.
KNOWN = {
    # The frames that would show the shift are of another size, or cut off.
    "h264_size_change.ts": (set(), {"shift"}),
    "h264_truncated.mp4": (set(), {"shift"}),
    # It is shorter than a clip, and only vidcheck's own single frames show the shift.
    "sample_android_slow_motion.mp4": ({"shift"}, set()),
    # It counts the frames before it finds that NVDEC lacks the format.
    "iibbibb_editlist_videoonly.mp4": ({"count"}, set()),
}


def kinds(record):
    return {KINDS[found["code"]] for found in findings(record, loader=READER) if found["code"] in KINDS}


def disagreements(*arguments):
    forecast = check(*arguments, "--quick", loaders=[READER]).records
    wrong = {}
    for path, real in check(*arguments, "--device", "gpu", "--timeout", 2, loaders=[READER]).records.items():
        predicted, seen = kinds(forecast[path]), kinds(real)
        said = [found for found in findings(forecast[path]) if found["basis"] == "predicted"]
        if any("skip_vfr_check" in found["message"] for found in said):
            predicted = {"refusal"}  # the rest would come only once the file is let in
        elif any(found["code"] == "unpredictable" for found in said):
            continue
        is_damaged = not DAMAGE.isdisjoint(found["code"] for found in real["findings"])
        # NVDEC is reported to refuse monochrome H.264, which the simulated one lets pass.
        if real["loaders"] and predicted != seen and not is_damaged and "monochrome" not in path:
            wrong[path] = seen - predicted, predicted - seen
    return {path: sides for path, sides in wrong.items() if sides != KNOWN.get(path)}


def test_on_made_videos(corpus, tmp_path):
    root = corpus("h264_transport_stream.ts", "h264_variable_rate.mp4", "h264_edit_list.mp4")
    encode(root / "no_b_frames.ts", numbered(24), x264="bframes=0")
    encode(root / "two_gops.avi", numbered(48), x264="keyint=12")
    encode(root / "three_frames.mp4", numbered(3))
    if DALI_RELEASE != "@1.35.0":  # which leaves the test of sizes to NVDEC, and the simulated one makes none
        encode(root / "small_vp9.mp4", numbered(24, 112, 128), "vp9")
    open_gop = SAMPLES / "h264_open_gop.mp4"
    with av.open(str(open_gop)) as video:
        second_key = [number for number, packet in enumerate(video.demux()) if packet.is_keyframe][1]
    remux(open_gop, root / "no_idr.mp4", keep=lambda number: number >= second_key, shift_frames=-26)
    with_rate = encode(tmp_path / "a.mkv", numbered(24)).read_bytes()
    place = with_rate.index(b"\x23\xe3\x83\x84")  # the default duration gives way to an element of padding
    (root / "no_rate.mkv").write_bytes(with_rate[:place] + b"\xec\x86" + bytes(6) + with_rate[place + 8 :])
    assert disagreements(root) == {}


@pytest.mark.shared
@pytest.mark.parametrize("name", SETS)
def test_on_the_shared_sets(name):
    assert KNOWN.keys() <= FOR_THE_FORECAST.keys()
    assert disagreements(*videos_of(name, FOR_THE_FORECAST), "--loader-option", "skip_vfr_check=True") == {}
