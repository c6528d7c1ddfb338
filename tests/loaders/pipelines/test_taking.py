"""What is taken from a graph. No DALI runs here."""

import pytest

from vidcheck.errors import UsageError
from vidcheck.loaders.pipelines.graph import Factory, Graph, Reader
from vidcheck.loaders.pipelines.taking import taken_from
from vidcheck.options import values_for
from vidcheck.results.settings import settings_of
from vidcheck.run.request import corpus_of, scope_from, with_pipeline

LEGACY, EXPERIMENTAL = "fn.readers.video", "fn.experimental.readers.video"


def reader(operator=LEGACY, device="gpu", name=None, fed=(), **arguments):
    return Reader(operator, device, {"sequence_length": 8, **arguments}, name, fed)


@pytest.fixture
def take(tmp_path):
    def take(*readers, sources=(), file=None, **flags):
        factory = Factory("p.py:f", f"{tmp_path}/code/p.py:f", str(tmp_path), None, None)
        graph = Graph(readers, "2.0.0", str(tmp_path))
        return taken_from(factory, graph, {**(file or {}), **flags}, flags, sources)

    return take


def corpus_for(taken):
    scope = with_pipeline(scope_from((), taken.values), taken)
    return corpus_of(scope, settings_of(**values_for("settings", taken.values)))


def test_the_readers_arguments_become_settings(take):
    given = reader(filenames=["a.mp4"], stride=2, step=4, seed=1, image_type="YCbCr", fed=("channels",))
    taken = take(given)
    settings = settings_of(**values_for("settings", taken.values))
    assert (settings.loaders, settings.device, settings.forecast_dali) == (("dali-reader",), "gpu", "2.0.0")
    assert (settings.sequence_length, settings.stride, settings.loader_options) == (8, 2, {"step": 4})
    said = " ".join(taken.remarks)
    assert all(
        part in said for part in ("them: seed.", "checked in RGB", "checked: channels", "not compared")
    )


def test_a_flag_wins_over_the_pipeline_and_the_pipeline_over_the_settings_file(take):
    file = {"sequence_length": 32, "device": "cpu", "loader_options": {"skip_vfr_check": True, "width": 8}}
    taken = take(reader(filenames=["a.mp4"], stride=2), file=file, stride=4)
    values = taken.values
    assert (values["sequence_length"], values["stride"], values["device"]) == (8, 4, "gpu")
    assert values["loader_options"] == {"width": 8}
    assert any("stride=4" in remark for remark in taken.remarks)


def test_dali_means_the_pipelines_reader_and_no_other_is_forecast(take):
    values = take(reader(EXPERIMENTAL, filenames=["a.mp4"]), loaders=["decord", "dali@2.4.0"]).values
    assert (values["loaders"], values["forecast_dali"]) == (("dali-experimental@2.4.0", "decord"), None)


@pytest.mark.parametrize(
    ("operator", "arguments", "meaning"),
    [
        (LEGACY, {}, "dali"),
        (LEGACY, {"file_list_frame_num": True}, "dali-frames"),
        (EXPERIMENTAL, {}, "dali"),
        (EXPERIMENTAL, {"file_list_format": "frames"}, "dali-frames"),
    ],
)
def test_a_list_means_what_the_reader_takes_it_for(take, tmp_path, operator, arguments, meaning):
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/train.txt").write_text("a.mp4 0 0 48\n")
    (tmp_path / "lists/a.mp4").touch()  # which DALI does not find there
    (tmp_path / "plain.txt").write_text("a.mp4\n")
    given = reader(operator, file_list="lists/train.txt", **arguments)
    corpus = corpus_for(take(given))
    assert (corpus.lists[0].stored.meaning, list(map(str, corpus.uses))) == (meaning, [f"{tmp_path}/a.mp4"])
    assert take(given, sources=[f"{tmp_path}/lists/train.txt"]).values["list_format"] == meaning
    assert take(given, loader_options={"file_list_frame_num": True}).values["list_format"] == "dali-frames"
    assert "list_format" not in take(given, sources=[f"{tmp_path}/plain.txt"]).values


def test_a_file_root_gives_the_files_directly_in_its_subfolders(take, corpus):
    names = (
        "top.mp4",
        "cat/a.mp4",
        "cat/raw/b.mp4",
        "dog/c.mp4",
        "eel/clip_2",
        "eel/clip_2.json",
        "eel/.DS_Store",
    )
    corpus(dict.fromkeys(names, "h264_clean.mp4"), folder="root")
    assert [item.key for item in corpus_for(take(reader(file_root="root"))).items()] == [
        "cat/a.mp4",
        "dog/c.mp4",
        "eel/clip_2",
    ]
    with pytest.raises(UsageError, match="subfolders"):
        take(reader(file_root="root/dog"))


def test_filenames_are_videos_whatever_their_names_and_may_start_at_the_file(take, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/error").write_text("404 Not Found")
    shards = [reader(filenames=["error"], shard_id=0), reader(filenames=["gone{1,2}.mp4"], shard_id=1)]
    assert [item.key for item in corpus_for(take(*shards)).items()] == ["error", "gone{1,2}.mp4"]


def test_of_readers_that_differ_one_is_chosen(take):
    readers = [reader(filenames=["a.mp4"], name="fast"), reader(filenames=["a.mp4"], stride=4)]
    with pytest.raises(UsageError, match=r"--reader: \(1\) fast, .* \(2\) .*stride=4"):
        take(*readers)
    assert [take(*readers, reader=choice).values["stride"] for choice in ("fast", "2")] == [1, 4]
    with pytest.raises(UsageError, match="no reader slow"):
        take(*readers, reader="slow")


@pytest.mark.parametrize(
    ("readers", "reason"),
    [
        ([], "no video reader"),
        ([reader()], "no filenames"),
        ([reader(device="cpu", filenames=["a.mp4"])], 'device="cpu"'),
        ([reader(filenames=["a.mp4"], file_root="root")], "only one"),
        ([reader(filenames=["a.mp4", "b.mp4"], labels=[0])], "2 filenames and 1 label"),
        ([reader(file_list="gone.txt")], "does not exist"),
    ],
)
def test_a_pipeline_that_dali_would_refuse_is_refused(take, readers, reason):
    with pytest.raises(UsageError, match=reason):
        take(*readers)
