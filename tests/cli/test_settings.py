"""The settings file, and leaving out files or findings."""

import inspect

import pytest
from support import SAMPLES, check, finding, vidcheck

from vidcheck.cli.settings_file import read_settings
from vidcheck.errors import UsageError
from vidcheck.options import OPTIONS
from vidcheck.run import api
from vidcheck.sources.addresses import Address
from vidcheck.sources.expectations import FRAMES, LABELS, SECONDS
from vidcheck.sources.globs import PathRules


@pytest.fixture
def read(tmp_path, monkeypatch):
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")

    def read_saved(text, name="vidcheck.toml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_settings()

    return read_saved


def test_options_stand_under_their_flags_and_paths_start_at_the_file(read):
    found = read(
        '\ufeff[tool.vidcheck]\r\nloader = ["dali@2.0.0", "my.py:Mine@env/bin/python"]\r\n'
        'fail-on = "warning"\r\ntimeout = 5\r\nquick = true\r\nout = "run"\r\n'
        'loader-option = {step = 2}\r\nexclude = "raw"\r\n',
        "pyproject.toml",
    )
    assert found.values == {
        "loaders": ["dali@2.0.0", "../my.py:Mine@./../env/bin/python"],
        "fail_on": "warning",
        "timeout": 5.0,
        "quick": True,
        "out": "../run",
        "loader_options": ["step=2"],
        "exclude": ["raw"],
    }
    assert read("jobs = 1").values == {"jobs": 1}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("fail_on = 'warning'", "no setting 'fail_on'. Did you mean fail-on?"),
        ("fail-on = 'warn'", "fail-on: 'warn' is not one of"),
        ("forecast-dali = 1.10", "forecast-dali: Expected `str`"),
        ("jobs = 0", "jobs: 0 is not in the range"),
        ("quick = 'no'", "quick: Expected `bool`"),
        ("ignore = ['wrong-matrx']", "Did you mean wrong-matrix?"),
        ("per-file-ignores = {'a' = ['not-checked']}", "not-checked cannot be ignored"),
        ("loader = [", "vidcheck.toml: "),
        ("jobs = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_refused_by_name(read, text, said):
    with pytest.raises(UsageError) as raised:
        read(text)
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        *((one, True) for one in ("*.mp4", "raw", "raw/", "raw/*", "videos/raw", "./videos/raw/*.mp4")),
        *((one, True) for one in ("**/raw/**", "a [1].mp4", "/home/me/videos/*")),
        *((one, False) for one in ("*.avi", "ra", "home", "me/videos", "other/raw")),
    ],
)
def test_patterns(pattern, matches):
    rules = PathRules(exclude=[pattern], base_dirs=["/home/me"])
    assert rules.excludes("raw/a [1].mp4", Address("/home/me/videos/raw/a [1].mp4")) == matches


@pytest.mark.slow
def test_an_ignored_finding_stays_in_the_record_and_fails_nothing(corpus, tmp_path):
    root = corpus({"old/a.mp4": "h264_open_gop.mp4", "raw/b.mp4": "error_page.mp4"})
    (tmp_path / "vidcheck.toml").write_text(
        'loader = ["decord"]\nout = "run"\nexclude = ["raw"]\nfail-on = "warning"\n'
        '[per-file-ignores]\n"corpus/old/*" = ["wrong-frame"]\n'
    )
    outcome = check("corpus", cwd=tmp_path)
    assert (outcome.code, finding(outcome.record, "wrong-frame")["ignored"]) == (0, "error")
    for said in (f"Settings: {tmp_path}/vidcheck.toml", "Excluded: 1 file", "Ignored: wrong-frame in 1"):
        assert said in outcome.err
    assert vidcheck("report", tmp_path / "run", "--format", "good").out == f"{root}/old/a.mp4\n"

    flags = ["--config", "/dev/null", "--out", "run", "--exclude", "raw"]
    heeded = check("corpus", *flags, loaders=["decord"], cwd=tmp_path)
    assert (heeded.code, heeded.record["status"], "Resumed: 1" in heeded.err) == (1, "error", True)
    assert check("corpus", *flags, "--ignore", "non-idr-keyframe", loaders=["decord"], cwd=tmp_path).code == 0
    assert list(check("corpus", "--exclude", "old", "--quick", cwd=tmp_path).records) == ["raw/b.mp4"]


@pytest.mark.parametrize(("sources", "otherwise"), [([], 2), (["-"], 3), (["*.mp4"], 2)])
def test_no_video_passes_only_with_allow_empty(sources, otherwise, tmp_path):
    assert vidcheck("check", *sources, "--allow-empty", input=b"", cwd=tmp_path).code == 0
    assert vidcheck("check", *sources, input=b"", cwd=tmp_path).code == otherwise


def test_the_api_takes_the_options_of_the_table_with_their_defaults():
    _, *arguments = inspect.signature(api.check).parameters.values()
    declared = {option.name: option.default for option in OPTIONS.values() if option.in_api}
    assert {argument.name: argument.default for argument in arguments} == declared


def test_the_list_formats_on_offer_are_those_that_are_read():
    assert OPTIONS["list-format"].choices == (SECONDS, FRAMES, LABELS)


@pytest.mark.slow
def test_inspect_ignores_what_check_ignores(tmp_path):
    arguments = ["inspect", SAMPLES / "h264_open_gop.mp4", "--loader", "decord"]
    for settings, code in [
        ('ignore = ["wrong-frame"]', 0),
        ('per-file-ignores = {"h264_*" = ["wrong-frame"]}', 0),
        ('per-file-ignores = {"vp9_*" = ["wrong-frame"]}', 1),
    ]:
        (tmp_path / "vidcheck.toml").write_text(settings)
        assert vidcheck(*arguments, cwd=tmp_path).code == code, settings


def test_inspect_keeps_the_format_of_a_list_from_the_loader(tmp_path):
    (tmp_path / "vidcheck.toml").write_text("loader-option = {file_list_frame_num = true}")
    assert vidcheck("inspect", SAMPLES / "h264_clean.mp4", "--loader", "pyav", cwd=tmp_path).code == 0
