"""`encode`, `fix SOURCE` and `check --require`, with the real ffmpeg."""

import json
import shlex
import shutil
import subprocess

import av
import numpy as np
import pytest
from make_samples import encode, numbered
from sound_files import Track, write_video
from support import SAMPLES, barcodes, check, needs, snapshot, vidcheck, with_ffmpeg

pytestmark = [pytest.mark.ffmpeg, pytest.mark.xdist_group("encode")]

# A white square on grey, which only the right geometry leaves square and in the top left.
SQUARE = "color=0x406080:s=128x64:r=30:d=0.6,drawbox=8:8:32:32:white:fill"
PQ = "format=yuv420p10le,setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc"
RECIPES = {
    "anamorphic.mkv": f"-i {SQUARE},scale=64:64,setsar=2",
    "odd.webm": "-i testsrc=s=97x65:r=30:d=0.3 -pix_fmt yuv420p",
    "interlaced.ts": f"-i {SQUARE} -c:v mpeg2video -q:v 2 -flags +ilme+ildct -vf setfield=tff",
    "bt709.mov": f"-i {SQUARE} -vf scale=out_color_matrix=bt709:out_range=pc,format=yuv422p "
    "-colorspace bt709 -color_range pc",
    "hdr.mp4": f"-i {SQUARE},{PQ} -color_primaries 9 -color_trc 16 -colorspace 9",
}


def run(tmp_path, *words, command="encode", env=None):
    state = {"XDG_STATE_HOME": str(tmp_path / "state"), **(env or {})}
    loader = (
        [] if any((tmp_path / str(word) / "run.json").exists() for word in words) else ["--loader", "pyav"]
    )
    return vidcheck(command, *words, *loader, cwd=tmp_path, env=state)


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    top = tmp_path_factory.mktemp("encode")
    (raw := top / "raw").mkdir()
    for name, recipe in RECIPES.items():
        subprocess.run(["ffmpeg", "-v", "error", "-f", "lavfi", *recipe.split(), raw / name], check=True)
    encode(raw / "numbers.mp4", numbered(24))
    encode(raw / "turned.mp4", numbered(24), rotation=90)
    encode(raw / "small.mp4", (np.full((32, 48, 3), level, np.uint8) for level in range(24)))
    shutil.copy(SAMPLES / "h264_truncated.mp4", raw)
    (raw / "anamorphic.txt").write_text("a caption")
    before = snapshot(raw)
    outcome = run(top, "raw", "--dest", "out", "--fps", "12", "--short-side", "60", "--format", "jsonl")
    assert snapshot(raw) == before
    return top, outcome


def first_picture(path):
    with av.open(str(path)) as container:
        return next(container.decode(video=0)).to_ndarray(format="rgb24").astype(int)


def test_only_the_damaged_and_the_small_are_left_out_and_the_rest_meets_the_target(encoded):
    top, outcome = encoded
    left_out = {name: one["reason"] for name, one in outcome.records.items() if not one["fixed"]}
    assert (outcome.code, left_out.keys()) == (1, {"small.mp4", "h264_truncated.mp4"}), left_out
    assert "--upscale" in left_out["small.mp4"]
    names = {
        "odd.mp4",
        "anamorphic.mp4",
        "interlaced.mp4",
        "bt709.mp4",
        "hdr.mp4",
        "numbers.mp4",
        "turned.mp4",
    }
    assert {path.name for path in (top / "out").iterdir()} == {*names, "anamorphic.txt", "left-out.tsv"}
    required = [
        f"--require={one}" for one in ("fps=12", "short-side=60", "codec=h264", "sdr", "square-pixels")
    ]
    assert check(top / "out", *required, "--fail-on", "warning", loaders=["pyav"]).code == 0


@pytest.mark.parametrize("name", ["anamorphic", "interlaced", "bt709"])
def test_a_square_stays_square_and_keeps_its_colours(encoded, name):
    picture = first_picture(encoded[0] / f"out/{name}.mp4")
    rows, columns = np.nonzero(picture.min(axis=2) > 190)
    assert picture.shape == (60, 120, 3)
    assert np.allclose([rows.min(), rows.max(), columns.min(), columns.max()], [7.5, 36.5] * 2, atol=1)
    assert np.abs(picture[50, 100] - (0x40, 0x60, 0x80)).max() <= 5


def test_a_turned_video_is_upright_and_hdr_is_tone_mapped(encoded):
    assert first_picture(encoded[0] / "out/turned.mp4").shape == (106, 60, 3)
    flat, mapped = (first_picture(encoded[0] / folder / "hdr.mp4")[50, 100] for folder in ("raw", "out"))
    assert np.ptp(mapped) > 1.3 * np.ptp(flat)  # it is no longer washed out


def test_each_frame_shows_the_picture_of_its_time_and_a_second_run_encodes_nothing(tmp_path):
    encode(tmp_path / "a.mp4", numbered(24))
    words = ["a.mp4", "--dest", "out", "--fps", "8"]
    assert "Encoded and proved 1 video" in run(tmp_path, *words).out
    assert barcodes(tmp_path / "out/a.mp4") == list(range(1, 24, 3))
    assert run(tmp_path, *words, env=with_ffmpeg(tmp_path, "exit 1")).code == 0


@pytest.mark.parametrize(
    ("spoiler", "fault"),
    [
        ("shuffleframes=1 2 2,setsar=1", "is closer to"),
        ("scale=224:144,pad=256:144:16:0,setsar=1", "index 0"),
        ("hflip,setsar=1", "index 0"),
    ],
    ids=["shifted", "squeezed", "mirrored"],
)
def test_the_proof_rejects_other_pictures(tmp_path, spoiler, fault):
    encode(tmp_path / "a.mp4", numbered(24))
    env = with_ffmpeg(tmp_path, f'exec $REAL "${{@/setsar=1/{spoiler}}}"')
    outcome = run(tmp_path, "a.mp4", "--dest", "out", "--crf", "18", env=env)
    assert (outcome.code, fault in outcome.out, (tmp_path / "out/a.mp4").exists()) == (1, True, False), (
        outcome
    )


def test_sound_comes_in_step_and_the_proof_rejects_sound_that_is_not(tmp_path):
    write_video(tmp_path / "late.mkv", Track(start=0.5))
    assert run(tmp_path, "late.mkv", "--dest", "out").code == 0
    assert check(tmp_path / "out", "--require", "sound", loaders=["pyav"]).code == 0
    env = with_ffmpeg(tmp_path, 'exec $REAL "${@/aresample=async*/asetpts=N/SR/TB,apad=whole_dur=2}"')
    assert "is not the original's" in run(tmp_path, "late.mkv", "--dest", "bad", "--crf", "18", env=env).out


def test_damaged_sound_is_refused_unless_it_is_left_out(tmp_path):
    write_video(tmp_path / "a.mp4", Track(spoiled_at=1))
    assert "or give --no-sound" in run(tmp_path, "a.mp4", "--dest", "out").out
    assert run(tmp_path, "a.mp4", "--dest", "out", "--no-sound").code == 0


@pytest.mark.parametrize(("fit", "is_dark"), [("crop", False), ("pad", True)])
def test_another_shape_is_cut_or_padded(tmp_path, fit, is_dark):
    encode(tmp_path / "a.mp4", (np.full((64, 128, 3), 200, np.uint8) for _ in range(4)))
    assert run(tmp_path, "a.mp4", "--dest", "out", "--size", "64x64", "--fit", fit).code == 0
    picture = first_picture(tmp_path / "out/a.mp4")
    assert (picture.shape, picture[:14].max() < 10, picture[18:46].min() > 190) == (
        (64, 64, 3),
        is_dark,
        True,
    )


@pytest.mark.parametrize(
    ("fields", "flags", "reason"),
    [
        ({"num_frames": 24}, ["--fps", "12"], "counts frames"),
        ({"fps": 24, "duration": 1}, ["--fps", "12"], "states the rate"),
        ({"width": 256, "height": 144}, ["--short-side", "60"], "gives a size"),
        ({"start": 0.25, "end": 0.75, "caption": "x"}, ["--fps", "12", "--short-side", "60"], None),
    ],
)
def test_a_list_comes_along_unless_it_states_what_would_change(tmp_path, fields, flags, reason):
    (root := tmp_path / "c").mkdir()
    encode(root / "a.mkv", numbered(24))
    (root / "rows.jsonl").write_text(row := json.dumps({"video": "a.mkv", **fields}) + "\n")
    outcome = run(tmp_path, "c/rows.jsonl", "--dest", "out", *flags)
    if reason:
        assert (outcome.code, reason in outcome.err, (tmp_path / "out").exists()) == (2, True, False)
    else:
        assert (outcome.code, (tmp_path / "out/rows.jsonl").read_text()) == (0, row)
        assert first_picture(tmp_path / "out/a.mkv").shape == (60, 106, 3)


def test_a_json_sidecar_that_states_the_size_stops_it_until_it_is_waived(tmp_path):
    (root := tmp_path / "c").mkdir()
    subprocess.run(
        ["ffmpeg", "-v", "error", "-f", "lavfi", *RECIPES["odd.webm"].split(), root / "a.webm"], check=True
    )
    (root / "a.json").write_text('{"video_metadata": {"width": 97}}')
    assert "--by-name '*.json'" in run(tmp_path, "c", "--dest", "out").err
    assert run(tmp_path, "c", "--dest", "out", "--by-name", "*.json").code == 0


def test_a_row_is_judged_against_the_copy(tmp_path):
    (root := tmp_path / "c").mkdir()
    encode(root / "a.mp4", numbered(24))
    (root / "list.txt").write_text("a.mp4 0 0.1 0.9\na.mp4 1 0.8 0.95\n")
    flags = ["--fps", "4", "--list-format", "dali", "--sequence-length", "1", "--forecast-dali", "2.0"]
    assert run(tmp_path, "c/list.txt", "--dest", "out", *flags).code == 1
    assert (tmp_path / "out/list.txt").read_text() == "a.mp4 0 0.1 0.9\n"


def test_a_video_is_not_moved_against_the_subtitles_beside_it(tmp_path):
    write_video(tmp_path / "a.mkv", Track(end=2.6), pictures_start=0.6)
    (tmp_path / "a.srt").write_text("")
    assert "out of step with the sound or subtitles beside it" in run(tmp_path, "a.mkv", "--dest", "out").out


def test_the_command_that_a_check_suggests_meets_its_requirements(tmp_path):
    (root := tmp_path / "c").mkdir()
    encode(root / "a.mp4", numbered(24))
    required = ["--require", "fps=29.97", "--require", "size=320x160", "--require", "keyframe-interval=5"]
    checked = run(tmp_path, "c", "--quick", "--out", "run", *required, command="check")
    assert (checked.code, "unmet-requirement" in checked.out) == (1, True)
    assert run(tmp_path, *shlex.split(checked.out.splitlines()[-1])[3:]).code == 0
    assert run(tmp_path, "ready", *required, command="check").code == 0


def test_a_dry_run_prints_a_script_that_encodes(tmp_path):
    encode(tmp_path / "a.mp4", numbered(24))
    script = run(tmp_path, "a.mp4", "--dest", "out", "--fps", "8", "--dry-run").out
    assert not (tmp_path / "out").exists()
    subprocess.run(["sh", "-c", script], check=True)
    assert barcodes(tmp_path / "out/a.mp4") == list(range(1, 24, 3))


def test_fix_takes_one_file_in_one_command(tmp_path):
    needs("opencv", "decord")
    source = SAMPLES / "h264_edit_list.mp4"
    outcome = run(
        tmp_path, source, "--dest", "out", "--loader", "opencv", "--loader", "decord", command="fix"
    )
    assert (outcome.code, barcodes(tmp_path / "out" / source.name)) == (0, list(range(62))), outcome
