"""A copy differs from its original only as `fix` says. ffprobe and ffmpeg are the witnesses."""

import json
import os
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest
from support import ROOT, check, vidcheck, with_ffmpeg

pytestmark = [pytest.mark.ffmpeg, pytest.mark.xdist_group("fidelity")]

LOADERS = Path(__file__).with_name("fussy_loaders.py")
ENV = {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])}
# Twelve frames at 10 a second, of which the sixth is held for three.
PICTURES = "-f lavfi -i testsrc2=s=96x64:r=10:d=1.4,select='not(between(n,6,7))'"
BEEP = "-f lavfi -i aevalsrc='sin(3000*t)*between(t,1,1.1)':d=1.5:s=48000"
H264 = "-c:v libx264 -pix_fmt yuv420p"
MASTERING = (
    "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1):max-cll=1000,400"
)
HDR_TAGS = "setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc"
RECIPES = {
    "sound.mp4": f"{BEEP} {H264} -c:a aac",
    "tracks.mkv": f"{BEEP} -map 0 -map 1 -map 1 -map 1 {H264} -c:a:0 flac -c:a:1 opus -strict -2 -c:a:2 ac3 "
    "-metadata:s:a:1 language=deu",
    "subtitles.mkv": f"-i cues.srt -i chapters.txt -map 0 -map 1 -map_chapters 2 {H264} -c:s ass",
    "phone.mov": f"{BEEP} {H264} -c:a aac -timecode 01:00:00:00 -metadata location=+48.1+011.5/ "
    "-metadata creation_time=2020-01-01T00:00:00Z -metadata title=Beach",
    "attached.mkv": f"{H264} -attach cues.srt -metadata:s:t mimetype=text/plain -metadata camera=left",
    "two.mkv": f"-f lavfi -i color=s=32x32:r=5:d=1 -map 0 -map 1 {H264}",
    "early.mkv": f"{BEEP} -vf setpts=PTS+0.5/TB {H264} -c:a flac",
    "mask.mkv": "-vf format=gray,lut=y='bitand(val,192)' -c:v ffv1",
    "rgb.mkv": "-c:v png",
    "float.mkv": f"{BEEP} {H264} -af volume=3 -c:a pcm_f32le",
    "surround.mkv": f"{BEEP} {H264} -ac 8 -c:a flac",
    "unsigned.mp4": "-c:v libx265 -x265-params log-level=none:lossless=1:info=0",
    "qp0.mp4": f"{H264} -qp 0",
    "exact.webm": "-c:v libvpx-vp9 -lossless 1 -pix_fmt yuv420p",
    "alpha.webm": f"{BEEP} -vf format=yuva420p,geq=lum='p(X,Y)':a=2*X -c:v libvpx-vp9 "
    "-auto-alt-ref 0 -c:a opus -strict -2",
    "odd.webm": "-vf scale=65:49,gblur=4 -c:v libvpx-vp9 -crf 30 -b:v 0 -pix_fmt yuv420p",
    "hdr.mp4": f"-vf format=yuv420p10le,{HDR_TAGS} -color_primaries 9 -color_trc 16 -colorspace 9 "
    f"-c:v libx265 -x265-params log-level=none:{MASTERING}",
    "wide.mp4": f"-vf setsar=4/3,setparams=color_primaries=1:color_trc=1:colorspace=1 {H264}",
    "jpeg.mkv": "-c:v mjpeg -q:v 2 -pix_fmt yuvj422p",
}
# What ffprobe says of a stream, and the words of which one must then be in a line of `not kept`.
TOLD_BY = {
    "codec_name": ("codec", "format"),
    "pix_fmt": ("pixel format", "chroma", "bit depth", "range"),
    "color_range": ("range",),
    "color_space": ("colour tags", "pixel format"),
    **dict.fromkeys(("width", "height", "sample_aspect_ratio", "color_transfer", "color_primaries"), ()),
    **dict.fromkeys(("channels", "sample_rate"), ()),
}
OF_THE_MUXER = (
    "encoder",
    "duration",
    "handler_name",
    "vendor_id",
    "alpha_mode",
    "major_brand",
    "minor_version",
)


def make(root, names):
    root.mkdir()
    (root.parent / "cues.srt").write_text("1\n00:00:01,000 --> 00:00:01,200\nHello\n")
    (root.parent / "chapters.txt").write_text(";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=9\n")
    for name in names:
        words = f"ffmpeg -v error {PICTURES} {RECIPES[name]}".split()
        usage = subprocess.run(["ffmpeg", "-h", "long"], capture_output=True, text=True, check=True).stdout
        passthrough = ["-fps_mode" if "-fps_mode" in usage else "-vsync", "passthrough"]
        subprocess.run([*words, *passthrough, root / name], check=True, cwd=root.parent)
    return root


def fix(source, *flags, loader="NeedsEvenTimes", checking=(), env=None):
    run = source.parent / "run"
    if not run.exists():
        check(source, "--out", run, *checking, loaders=[f"{LOADERS}:{loader}"], env=ENV)
    return vidcheck(
        "fix", run, "--dest", source.parent / "d", "--format", "jsonl", *flags, env=ENV | (env or {})
    )


def probe(path):
    shown = ["-show_streams", "-show_format", "-show_chapters", "-show_frames", "-of", "json"]
    return json.loads(subprocess.check_output(["ffprobe", "-v", "error", *shown, path]))


@pytest.fixture(scope="module")
def mended(tmp_path_factory):
    root = make(tmp_path_factory.mktemp("streams") / "corpus", RECIPES)
    return root, fix(root).records


def unstated_differences(old, new, said):
    def tags(holder):
        stated = holder.get("tags", {}).items()  # ffprobe 9 joins the values of a tag that stands twice
        return {(name.lower(), part) for name, value in stated for part in value.split(";")}

    for kind in {stream["codec_type"] for stream in old["streams"]}:
        before, after = ([one for one in file["streams"] if one["codec_type"] == kind] for file in (old, new))
        if len(before) != len(after) and f"{kind} track" not in said:
            yield f"the {kind} streams"
        for was, now in zip(before, after, strict=False):
            for field, words in TOLD_BY.items():
                unsaid = {"color_range": "tv", "sample_aspect_ratio": "1:1"}.get(field)
                is_changed = field in was and was[field] != now.get(field, unsaid)
                if is_changed and not any(word in said for word in words):
                    yield f"{field}: {was[field]} became {now.get(field)}"
            yield from (
                name
                for name, _ in tags(was) - tags(now)
                if name not in (*OF_THE_MUXER, "language") and name not in said
            )
            if was.get("tags", {}).get("language", "und") != now.get("tags", {}).get("language", "und"):
                yield "language"
    lost_tags = {name for name, _ in tags(old["format"]) - tags(new["format"])}
    yield from (name for name in lost_tags - {*OF_THE_MUXER, "compatible_brands"} if name not in said)
    if old["chapters"] != new["chapters"] and "chapter" not in said:
        yield "chapters"
    if old["format"]["format_name"] != new["format"]["format_name"] and "container" not in said:
        yield "the container"
    if hdr_of(old) != hdr_of(new):
        yield "HDR's metadata"


def hdr_of(file):
    first = next(frame for frame in file["frames"] if frame["media_type"] == "video")
    return [one for one in first.get("side_data_list", ()) if "metadata" in one["side_data_type"]]


@pytest.mark.parametrize("name", RECIPES)
def test_ffprobe_finds_no_difference_that_fix_did_not_print(mended, name):
    repair = mended[1][name]
    assert repair["fixed"], repair["reason"]
    said = "\n".join(repair["not_kept"])
    assert list(unstated_differences(probe(mended[0] / name), probe(repair["output"]), said)) == []


def raw(path, pixel_format, decoder=()):
    command = [
        "ffmpeg",
        "-v",
        "error",
        *decoder,
        "-i",
        path,
        "-map",
        "0:v",
        "-pix_fmt",
        pixel_format,
        "-f",
        "framemd5",
        "-",
    ]
    lines = subprocess.check_output(command, text=True).splitlines()
    return list(dict.fromkeys(line.split()[-1] for line in lines if not line.startswith("#")))


@pytest.mark.parametrize(
    ("name", "pixel_format"),
    [
        ("mask.mkv", "gray"),
        ("rgb.mkv", "rgb24"),
        ("qp0.mp4", "yuv420p"),
        ("unsigned.mp4", "yuv420p"),
        ("exact.webm", "yuv420p"),
        ("alpha.webm", "yuva420p"),
    ],
)
def test_a_lossless_source_and_alpha_keep_every_value(mended, name, pixel_format):
    decoder = ["-c:v", "libvpx-vp9"] if name == "alpha.webm" else []
    assert raw(mended[1][name]["output"], pixel_format) == raw(mended[0] / name, pixel_format, decoder)


def beep_seconds(path, *, joined=False):
    """Returns when the beep starts after the first picture, by the timestamps or in the joined samples."""
    with av.open(str(path)) as container:
        first_seconds = next(container.decode(video=0)).time
    with av.open(str(path)) as container:
        heard_seconds = 0
        for frame in container.decode(audio=0):
            samples = np.abs(frame.to_ndarray()[0].astype(float))
            is_loud = samples > (
                0.3 if "flt" in frame.format.name else 1e4 if "16" in frame.format.name else 6e8
            )
            if is_loud.any():
                return (
                    heard_seconds if joined else frame.time - first_seconds
                ) + is_loud.argmax() / frame.rate
            heard_seconds += frame.samples / frame.rate
    return None


@pytest.mark.parametrize("name", ["sound.mp4", "tracks.mkv", "phone.mov", "early.mkv", "alpha.webm"])
def test_sound_stays_in_step_by_default(mended, name):
    repair = mended[1][name]
    assert (repair["retimed"], repair["reindexed"]) == (False, True)
    assert beep_seconds(repair["output"]) == pytest.approx(beep_seconds(mended[0] / name), abs=0.03)
    heard_seconds = beep_seconds(mended[0] / name, joined=True)
    assert beep_seconds(repair["output"], joined=True) == pytest.approx(
        heard_seconds, abs=0.03
    )  # none was cut


def test_sound_above_full_scale_is_not_clipped(mended):
    with av.open(mended[1]["float.mkv"]["output"]) as container:
        assert max(frame.to_ndarray().max() for frame in container.decode(audio=0)) > 2.9


def test_subtitles_keep_their_time(mended):
    with av.open(mended[1]["subtitles.mkv"]["output"]) as container:
        cues = [
            float(one.pts * one.time_base) for one in container.demux(subtitles=0) if b"Hello" in bytes(one)
        ]
    assert (cues, mended[1]["subtitles.mkv"]["retimed"]) == ([1.0], False)


def test_a_loss_that_the_loader_forces_must_be_allowed_by_its_name(tmp_path):
    root = make(tmp_path / "corpus", ["mask.mkv", "alpha.webm", "odd.webm", "phone.mov"])
    refused = fix(root, loader="NeedsEvenTimesInH264").records
    assert refused["phone.mov"]["fixed"]
    for name, loss in (("mask.mkv", "lossless"), ("alpha.webm", "alpha"), ("odd.webm", "odd-size")):
        assert (refused[name]["output"], f"--allow-loss {loss} " in refused[name]["reason"]) == (None, True)
    allowed = fix(root, "--allow-loss", "alpha,odd-size").records
    assert {name for name, repair in allowed.items() if not repair["fixed"]} == {"mask.mkv"}
    assert "the alpha channel" in allowed["alpha.webm"]["not_kept"]
    assert fix(root, "--allow-loss", "colour").code == 2


@pytest.mark.parametrize("spoiler", ["-an", "-ac 2", "-aspect 3"])
def test_a_difference_that_the_plan_did_not_declare_rejects_the_copy(tmp_path, spoiler):
    root = make(tmp_path / "corpus", ["tracks.mkv"])
    env = with_ffmpeg(tmp_path, f'exec $REAL "${{@:1:$#-1}}" {spoiler} "${{@: -1}}"')
    assert fix(root, "--crf", "20", env=env).records["tracks.mkv"]["outcome"] == "failed"


def test_labels_that_count_frames_beside_sound_leave_the_choice_to_the_user(tmp_path):
    root = make(tmp_path / "corpus", ["sound.mp4"])
    rows = tmp_path / "rows.jsonl"
    rows.write_text('{"video": "corpus/sound.mp4", "num_frames": 12, "use_audio_in_video": true}\n')
    (refused,) = fix(rows).lines
    assert (refused["outcome"], "--keep" in refused["reason"]) == ("failed", True)
    (chosen,) = fix(rows, "--keep", "indices").lines
    assert (chosen["fixed"], chosen["retimed"], (root / "sound.mp4").exists()) == (True, True, True)
    good = vidcheck("report", tmp_path / "run", "--format", "good", "--fixed", tmp_path / "d")
    assert (good.out, "sound that is cut or out of step" in good.err) == ("", True)


def test_subtitles_beside_a_video_keep_its_times(tmp_path):
    root = make(tmp_path / "corpus", ["wide.mp4", "qp0.mp4"])
    (root / "subs").mkdir()
    (root / "subs/wide.en.srt").write_text("")
    assert {name: one["retimed"] for name, one in fix(root).records.items()} == {
        "wide.mp4": False,
        "qp0.mp4": True,
    }


def test_a_row_with_a_box_gets_no_copy_of_another_size(tmp_path):
    make(tmp_path / "corpus", ["odd.webm"])
    rows = tmp_path / "rows.jsonl"
    plain = '{"video": "corpus/odd.webm"}\n'
    rows.write_text(plain + '{"video": "corpus/odd.webm", "bbox": [0, 0, 65, 49]}\n')
    fix(rows, "--allow-loss", "odd-size", loader="NeedsEvenTimesInH264")
    good = vidcheck("report", tmp_path / "run", "--format", "good", "--fixed", tmp_path / "d").out
    assert (good.count("odd.webm"), "bbox" in good) == (1, False)


def test_the_proof_reads_the_copy_under_the_name_that_it_will_have(tmp_path):
    root = make(tmp_path / "corpus", ["jpeg.mkv"])
    assert not fix(root, "--whole", "--crf", "20", loader="GoesByTheEnding").records["jpeg.mkv"]["fixed"]
    beside = vidcheck("fix", tmp_path / "run", "--dest", tmp_path / "e", "--format", "jsonl", env=ENV)
    assert beside.records["jpeg.mkv"]["fixed"]


@pytest.mark.parametrize(
    ("name", "sound_filter"), [("late.mp4", "atrim=0.4"), ("gap.mkv", "aselect='not(between(t,0.3,0.7))'")]
)
def test_silence_puts_required_sound_in_step_and_the_pictures_stay(tmp_path, name, sound_filter):
    (root := tmp_path / "corpus").mkdir()
    codec = "aac" if name.endswith(".mp4") else "flac"  # for AAC in Matroska, ffmpeg 4.4 moves frames
    inputs = f"-f lavfi -i testsrc2=s=96x64:r=10:d=1.4 {BEEP}"
    words = f"ffmpeg -v error {inputs} -af {sound_filter} {H264} -c:a {codec}"
    subprocess.run([*words.split(), root / name], check=True)
    assert beep_seconds(root / name, joined=True) < 0.7
    repair = fix(root, checking=["--require", "sound"]).records[name]
    assert beep_seconds(repair["output"], joined=True) == pytest.approx(1, abs=0.045)
    assert (repair["lossless"], raw(repair["output"], "yuv420p")) == (True, raw(root / name, "yuv420p"))

    # Silence at the end passes a check as well, with every sample where it was.
    env = with_ffmpeg(tmp_path, 'exec $REAL "${@:1:$#-1}" -af asetpts=N/SR/TB,apad=whole_dur=1.5 "${@: -1}"')
    spoiled = vidcheck("fix", tmp_path / "run", "--dest", tmp_path / "e", env=ENV | env)
    assert "is not the original's" in spoiled.out
