"""Folders of numbered frames, through OpenCV, Pillow and DALI."""

import pytest
from make_samples import numbered_picture
from PIL import ExifTags, Image
from support import check, codes, finding, result, vidcheck

pytestmark = pytest.mark.xdist_group("frame-folders")


def write_frames(folder, ending="png", numbers=range(1, 7), mode="RGB", prefix="img_", **options):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        Image.fromarray(numbered_picture(number)).convert(mode).save(
            folder / f"{prefix}{number:05}.{ending}", **options
        )
    return folder


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def flip_a_bit(data):
    return data[:200] + bytes([data[200] ^ 1]) + data[201:]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("frames")
    for mode in ("RGB", "RGBA", "L", "LA", "P", "1"):
        write_frames(root / f"healthy/png {mode}", mode=mode)
    for name, options in {"420": {}, "444": {"subsampling": 0}, "progressive": {"progressive": True}}.items():
        write_frames(root / f"healthy/jpeg {name}", "jpg", **options)
    write_frames(write_frames(root / "healthy/flow", "jpg"), "jpg", range(1, 6), "L", "flow_x_")
    write_frames(root / "healthy/every fifth", numbers=range(0, 30, 5))
    write_frames(root / "frame-gap", numbers=[1, 2, 5, 6])
    edit(write_frames(root / "empty-frame") / "img_00003.png", lambda _: b"")
    edit(write_frames(root / "truncated-frame", "jpg") / "img_00003.jpg", lambda data: data[:-500])
    edit(write_frames(root / "crc-error") / "img_00003.png", flip_a_bit)
    edit(write_frames(root / "undecodable-frame") / "img_00003.png", lambda _: b"<html>")
    Image.new("RGB", (64, 64)).save(write_frames(root / "frame-size") / "img_00003.png")
    write_frames(write_frames(root / "frame-channels"), numbers=[3], mode="L")
    (write_frames(root / "unstable-read") / "img_00003.png").unlink()
    (root / "unstable-read/img_00003.png").symlink_to(
        "/proc/sys/kernel/random/uuid"
    )  # new bytes at each read
    return check("--frame-folders", root, "--reads", 3).records


def test_healthy_folders_are_ok_in_all_three_decoders(folders):
    healthy = {path: record for path, record in folders.items() if path.startswith("healthy")}
    assert len(healthy) == 11
    for record in healthy.values():
        assert (record["kind"], record["status"], record["frames"]) == ("frame-folder", "ok", 6), record[
            "findings"
        ]
        assert [entry["id"] for entry in record["loaders"]] == ["opencv", "pillow", "dali"]
    assert [entry["frames_identical"] for entry in healthy["healthy/png RGB"]["loaders"]] == [6] * 3


@pytest.mark.parametrize(
    "code",
    [
        *("frame-gap", "empty-frame", "truncated-frame", "crc-error", "undecodable-frame", "frame-size"),
        *("frame-channels", "unstable-read"),
    ],
)
def test_each_fault_names_its_frame_and_no_other_fault(folders, code):
    own = [
        found for found in folders[code]["findings"] if not found["loader"] and found["severity"] != "note"
    ]
    assert [(found["code"], found["index"]) for found in own] == [(code, 3)]


def test_a_crc_error_is_the_cause_of_imdecode_returning_none(folders):
    found = finding(folders["crc-error"], "loader-error", "opencv")
    assert (found["details"]["files"], found["cause"]) == (["img_00003.png"], "crc-error")
    assert "RuntimeError: cv2.imdecode returned None" in found["message"]
    assert result(folders["crc-error"], "dali")["frames_identical"] == 5
    assert "the same in 3 reads" in finding(folders["crc-error"], "crc-error")["message"]


def test_an_exif_orientation_is_warned_of(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    write_frames(write_frames(tmp_path / "phone", "jpg"), "jpg", [3], exif=exif)
    record = check("--frame-folders", tmp_path / "phone", loaders=["opencv"]).record
    assert (record["status"], finding(record, "rotation-ignored")["index"]) == ("warning", 3)


def test_a_decoder_that_gives_other_pixels_is_caught(tmp_path):
    folder = write_frames(tmp_path / "deep")
    for path in folder.iterdir():  # Pillow clips 16-bit grey where the others scale it
        Image.fromarray(numbered_picture(1)[..., 0].astype("uint16") * 257).save(path)
    record = check("--frame-folders", folder).record
    assert [entry["outcome"] for entry in record["loaders"]] == ["agrees", "differs", "agrees"]


@pytest.mark.parametrize(
    ("rows", "good"),
    [("gone 6 0\na 6 1\nb 9 2\n", "a 6 1\n"), ("a 0 3 1\na 3 3 1\nb 4 3 2\n", "a 0 3 1\na 3 3 1\n")],
)
def test_a_raw_frame_list_is_held_to_the_folders(tmp_path, rows, good):
    for name in "ab":
        write_frames(tmp_path / "frames" / name)
    (tmp_path / "train.txt").write_text(rows)
    flags = ["--root", tmp_path / "frames", "--out", tmp_path / "run"]
    records = check("--frame-folders", tmp_path / "train.txt", *flags, loaders=["pillow"]).records
    assert (codes(records["b"]), "gone" in records) == ({"listed-count"}, "gone" in rows)
    assert vidcheck("report", tmp_path / "run", "--format", "good").out == good


@pytest.mark.slow
def test_diff_names_the_frames_that_changed_since_they_were_verified(tmp_path):
    folder = write_frames(tmp_path / "frames/clip")
    for run in ("before", "resumed"):
        assert check("--frame-folders", folder.parent, "--out", tmp_path / run, loaders=["opencv"]).code == 0
    edit(folder / "img_00004.png", flip_a_bit)
    assert (
        check("--frame-folders", folder.parent, "--out", tmp_path / "resumed", loaders=["opencv"]).code == 1
    )
    changed = vidcheck("diff", tmp_path / "before", tmp_path / "resumed")
    assert (changed.code, "clip: 1 frame changed: img_00004.png" in changed.out) == (1, True)
