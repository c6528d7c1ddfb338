"""A lost H.264 frame that others refer to is damage, though every decoder passes it in silence."""

import pytest
from make_samples import encode, numbered, remux
from support import SAMPLES, check, codes, finding

from vidcheck.media.frame_numbers import FrameNumbers
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video


def gaps(path):
    facts = Video(str(path), scan_video(str(path), lambda *_: None), lambda *_: None).decode().to_the_end()
    return facts.gaps


def test_a_lost_reference_is_damage_and_gets_no_fix(tmp_path):
    whole = encode(tmp_path / "whole.mp4", numbered(), x264="bframes=0")
    record = check(
        remux(whole, tmp_path / "a.mp4", keep=lambda number: number != 30), loaders=["pyav"]
    ).record
    assert (codes(record, "error"), record["fix"]) == ({"corrupt-frames"}, None)
    assert finding(record, "corrupt-frames")["index"] == 30


@pytest.mark.parametrize(
    "x264",
    [
        "keyint=300:bframes=0",
        "bframes=8:b-adapt=0",
        "open-gop=1",
        "intra-refresh=1",
        "slices=4",
        "interlaced=1",
    ],
)
@pytest.mark.parametrize("ending", ["mp4", "ts"])
def test_a_whole_video_has_no_gap(tmp_path, x264, ending):
    assert gaps(encode(tmp_path / f"a.{ending}", numbered(), x264=x264)) == []


def test_a_lost_frame_that_none_refers_to_is_no_gap(tmp_path):
    whole = encode(tmp_path / "whole.mp4", numbered(), x264="bframes=1:b-adapt=0")  # I P B P B
    assert gaps(remux(whole, tmp_path / "b.mp4", keep=lambda number: number != 6)) == []
    assert len(gaps(remux(whole, tmp_path / "p.mp4", keep=lambda number: number != 5))) == 1


@pytest.mark.parametrize("name", ["h264_no_leading_keyframe.mp4", "h264_edit_list.mp4", "h264_open_gop.mp4"])
def test_a_cut_is_no_gap(name):
    assert gaps(SAMPLES / name) == []


def test_a_join_at_an_open_gop_is_a_gap_only_if_its_leading_frames_are_kept(tmp_path):
    whole = encode(tmp_path / "whole.mp4", numbered(), x264="open-gop=1:bframes=2:b-adapt=0:keyint=20")
    packets = scan_video(str(whole), lambda *_: None).packets
    second, third = [number for number, packet in enumerate(packets) if packet.is_keyframe][1:3]
    leading = {n for n in range(third, len(packets)) if packets[n].pts < packets[third].pts}
    kept = {*range(second), *range(third, len(packets))}
    assert len(gaps(remux(whole, tmp_path / "kept.mp4", keep=kept.__contains__))) == 1
    assert gaps(remux(whole, tmp_path / "dropped.mp4", keep=(kept - leading).__contains__)) == []


def unit(kind, *fields):
    """A string is bits as they stand, and a number is written in the exponential Golomb code."""
    bits = "".join(
        field if isinstance(field, str) else f"{field + 1:b}".zfill(2 * (field + 1).bit_length() - 1)
        for field in (*fields, "1")
    )
    return b"\0\0\1" + bytes([kind]) + int(bits + "0" * (-len(bits) % 8), 2).to_bytes(-(-len(bits) // 8))


@pytest.mark.parametrize("allows_gaps", ["0", "1"])
def test_the_numbering_is_found_past_fields_that_x264_never_writes(allows_gaps):
    high_profile = f"{100:08b}{30:016b}", 0, 1, 0, 0, "0"
    scaling_lists = "1", "1", *[1] * 16, "1", 16, "000000"  # one whole, and one that ends at once
    order_cycle = 1, "0", 3, 3, 2, 5, 5
    numbers = FrameNumbers(unit(0x67, *high_profile, *scaling_lists, 2, *order_cycle, 4, allows_gaps))
    found = [numbers.follows_gap(unit(0x41, 0, 5, 0, f"{n:06b}"), False, None) for n in (62, 63, 0, 1, 2, 4)]
    assert found == [False] * 5 + [allows_gaps == "0"]
