"""Each list format, clean and as people save it."""

import io
import json
import os
import unicodedata

import pyarrow.parquet
import pytest
from hand_built import found_in, keys_of, paths_of
from hypothesis import given, settings
from hypothesis import strategies as st

from vidcheck.errors import UsageError
from vidcheck.sources.addresses import Address
from vidcheck.sources.lists.detection import open_list
from vidcheck.sources.lists.rows import Resolver
from vidcheck.sources.lists.text import MAX_LINE_CHARACTERS, ListText

NAMES = ["a.mp4", "my clips/caf\xe9 2.MP4", "-b.avi"]
A, B, C = NAMES
KINETICS = "label,youtube_id,time_start,time_end,split\n"

FORMATS = {
    "plain": f"{A}\n{B}\n{C}\n",
    "labelled": f"{A} 0\n{B} 1\n{C} 2",
    "dali": f"{A} 0 0.5 1.5\n{B} 1 -2 -1\n{C} 2\n{A} 0 1.5 2.5\n",
    "multi-label": f"{A} 1 5\n{B} 3\n{C} 2 40 7 9\n",
    "slowfast": f"{A},x,0\n{B},y,1\n{C},z,2\n",
    "label first": f"0;{A}\n1;{B}\n2;{C}\n",
    "pairs": f"{A},{B},1\n{C} {A} like x.mp4 from https://example.org/y.mp4\n",
    "quoted": f'"{A}" 0\n"{B}"\t1\n\'{C}\';2\n',
    "titled": f"Training videos, 2 of 3\n\npath label\n{A} 0\n;;\n# {C}.old.mp4\n{B} 1\n  {C} 2  \n",
    "fenced": f"```\n{A}\n{B}\n{C}\n```\n",
    "backslashes": f".\\{A}\n{B.replace('/', chr(92))}\n{C}\n",
    "decomposed": unicodedata.normalize("NFD", f"{A}\n{B}\n{C}\n"),
    "metadata": f'file_name,text\n{A},"two\nlines, one cell"\n"{B}",b\n{C},c\n',
    "spreadsheet": f"sep=;\nMy list;;\n;;\nLabel; Video Path ;\n0;{A};\n1; {B};\n;;\n2;{C};\n",
    "jsonl": "".join(json.dumps({"file_name": name, "thumb_file_name": "t.jpg"}) + "\n" for name in NAMES),
    "conversations": json.dumps(
        [{"video": A}, {"text": "]"}, {"videos": [B, C]}], indent=2, ensure_ascii=False
    ),
}
SAVINGS = {
    "utf-8": lambda text: text.encode(),
    "bom, crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16, no bom": lambda text: text.encode("utf-16-be"),
    "utf-16, big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "cp1252": lambda text: unicodedata.normalize("NFC", text).encode("cp1252"),
}


@pytest.fixture
def listed(tmp_path):
    def write(data, *files, **options):
        for name in files or NAMES:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        (tmp_path / "list.txt").write_bytes(data if isinstance(data, bytes) else data.encode())
        return found_in([str(tmp_path / "list.txt")], **options)

    return write


def names(corpus):
    return keys_of(corpus)


def opened(path):
    return open_list(ListText(str(path), "list"), Resolver(str(path.parent)))


def written(listed_file, rows):
    listed_file.write(rows, output := io.BytesIO())
    return output.getvalue()


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("form", FORMATS)
def test_every_form_names_the_same_videos_and_is_written_back_as_it_was(listed, tmp_path, form, saving):
    data = SAVINGS[saving](FORMATS[form])
    assert names(listed(data)) == NAMES
    file = opened(tmp_path / "list.txt")
    if form != "conversations":
        assert written(file, file.rows()) == data
    (tmp_path / "new, one.mp4").touch()
    swaps = {Address(str(tmp_path / B)): Address(str(tmp_path / "new, one.mp4"))}
    rows = [
        file.swapped(row, swaps) if Address(str(tmp_path / B)) in row.paths else row for row in file.rows()
    ]
    assert names(listed(written(file, rows))) == [A, "new, one.mp4", C]


@pytest.mark.parametrize("layout", ["{id}_{times}.mp4", "{label}/{id}_{times}.mp4", "train/{plain}/{id}.mp4"])
def test_kinetics_finds_its_files_and_names_a_missing_one_likewise(listed, layout):
    clips = [("playing, loudly", "-abc_123", 5), ("air drumming", "xyz", 120), ("air drumming", "gone", 0)]
    files = [
        layout.format(
            id=name, times=f"{start:06}_{start + 10:06}", label=label, plain=label.replace(" ", "_")
        )
        for label, name, start in clips
    ]
    rows = "".join(f'"{label}",{name},{start},{start + 10}.0,train\n' for label, name, start in clips)
    assert names(listed(KINETICS + rows, *files[:2])) == files


def test_kinetics_files_are_found_under_any_folder_and_ending(listed):
    assert names(listed(KINETICS + "a (b),xyz,1,1.1E+01,val\n", "a_b/xyz_000001_000011.mkv")) == [
        "a_b/xyz_000001_000011.mkv"
    ]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_is_read_however_few_letters_it_has(listed, encoding):
    assert names(listed("_0.mp4,3,4\nZb9Z_a_X0-.mp4;x\n".encode(encoding))) == ["_0.mp4", "Zb9Z_a_X0-.mp4"]


def test_names_in_several_encodings_are_all_found(listed):
    files = ["\xe9.mp4", "\u65e5.mp4", os.fsdecode(b"raw \xe8.mp4")]
    plain = b"a.mp4\n" * 20_000  # past what is first looked at
    data = plain + b"\xe9.mp4\n" + b"\n".join(map(os.fsencode, files[1:]))
    assert names(listed(data, *files)) == ["a.mp4", *files]


def test_half_a_surrogate_pair_in_a_caption_survives_a_swap(listed, tmp_path):
    listed('{"video": "a.mp4", "text": "\xe9 \\ud800"}\n')
    file = opened(tmp_path / "list.txt")
    row = file.swapped(next(file.rows()), {Address(str(tmp_path / A)): Address(str(tmp_path / C))})
    assert json.loads(written(file, [row])) == {"video": C, "text": "\xe9 \ud800"}


def test_parquet_is_read_and_written(listed, tmp_path):
    pyarrow.parquet.write_table(
        pyarrow.table({"file_name": NAMES, "label": [1, 2, 3]}), buffer := io.BytesIO()
    )
    assert names(listed(buffer.getvalue())) == NAMES
    file = opened(tmp_path / "list.txt")
    kept = pyarrow.parquet.read_table(io.BytesIO(written(file, list(file.rows())[1:])))
    assert kept.to_pydict() == {"file_name": [B, C], "label": [2, 3]}


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        (FORMATS["dali"], "dali"),
        (f"{A};0;0,5;1,5\n", "dali"),
        (f"{A} 0 10 20\n{B} 1\n", "dali-guessed"),
        (FORMATS["multi-label"], "labels"),
        (f"{A} 0 3 7\n{B} 1 4\n", "labels"),
    ],
)
def test_ranges_are_told_from_labels(listed, text, meaning):
    assert listed(text).lists[0].stored.meaning == meaning


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (KINETICS + "a,abc,1,2,train\nb,#NAME?,1,2,train\n", "line 3: '#NAME.' is not a YouTube ID"),
        (KINETICS + "a,abc,0:01,2,train\n", "line 2: the times"),
        (f"label,path\nup, down,{A}\n", "line 2: it has 3 fields"),
        (f'path,text\n{A},"open\n{B},b\n', "line 2: a quote is not closed"),
        ('{"video": "a.mp4"}\n{"video": \n', "line 2: it is not one JSON object"),
        ('[\n{"video": "a.mp4"},\n{"video": "b', "line 3: the element is not JSON"),
        ('# mine\n{"video": "a.mp4"}', "line 2: JSON starts here"),
        ('{"video": "a\\u0000.mp4"}', "line 1: a path holds"),
        pytest.param("a.mp4\n" + "x" * (MAX_LINE_CHARACTERS + 1), "line 2: it is past the limit", id="long"),
    ],
)
def test_what_cannot_be_read_names_its_line(listed, text, message):
    with pytest.raises(UsageError, match=message):
        listed(text)


def test_relative_paths_start_at_root_else_where_they_are_found(listed, tmp_path, monkeypatch):
    data = tmp_path / "data"
    assert paths_of(listed("a.mp4\n", "data/a.mp4", root=str(data))) == [str(data / "a.mp4")]
    monkeypatch.chdir(data)
    assert paths_of(listed("a.mp4\n", "data/a.mp4")) == [str(data / "a.mp4")]


def test_a_glob_takes_videos_only(listed, tmp_path):
    listed("")
    assert sorted(names(found_in([f"{tmp_path}/**/*.*"]))) == sorted(NAMES)


STEMS = st.text("ab 1,;\xe9\u65e5-_(", min_size=1, max_size=8).filter(lambda stem: stem == stem.strip())


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(
    st.lists(STEMS, min_size=1, max_size=5, unique=True),
    st.sampled_from(" \t,;"),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_any_names_with_any_separator_are_read_back(tmp_path_factory, stems, separator, encoding):
    folder = tmp_path_factory.mktemp("list")
    for stem in stems:
        (folder / f"{stem}.mp4").touch()
    (folder / "list.txt").write_bytes(
        "".join(f"{stem}.mp4{separator}7\r\n" for stem in stems).encode(encoding)
    )
    rows = list(opened(folder / "list.txt").rows())
    assert [(os.path.basename(row.paths[0].base), row.numbers) for row in rows] == [
        (f"{s}.mp4", (7,)) for s in stems
    ]


@pytest.mark.parametrize(
    ("row", "videos", "is_unread"),
    [
        (
            {"messages": [{"content": [{"type": "video", "video": A}, {"type": "text", "video": None}]}]},
            [A],
            False,
        ),
        ({"content": [{"type": "video", "path": "clip"}, {"type": "image", "path": "b"}]}, ["clip"], False),
        ({"content": [{"type": "video_url", "video_url": {"url": "file://{}/a.mp4"}}]}, [A], False),
        ({"data": {"clips": [{"file": A}, {"file": C}]}}, [A, C], False),
        ({"video": A, "id": "x/a.mp4", "text": "like my old.mp4"}, [A], False),
        ({"image": "a.jpg", "text": "hello"}, [], False),
        ({"video": None, "text": "hello"}, [], True),
        ({"content": [{"type": "video", "video": None}]}, [], True),
        ({"movie": A}, [A], False),
        ({"video": A, "rejected": C}, [A, C], False),
        ({"video": A, "rejected": "gone.mp4"}, [A], True),
    ],
)
def test_no_row_of_json_passes_unread(listed, tmp_path, row, videos, is_unread):
    corpus = listed(json.dumps(row).replace("{}/", f"{tmp_path}/"))
    assert (names(corpus), corpus.unread_rows, bool(corpus.remarks)) == (
        videos,
        is_unread,
        is_unread or not videos,
    )
    file = opened(tmp_path / "list.txt")
    swapped = file.swapped(
        next(file.rows()), {Address(f"{tmp_path}/{name}"): Address(f"{tmp_path}/new.mp4") for name in videos}
    )
    assert (swapped.raw.count("new.mp4") if swapped else 0) == len(videos)


@pytest.mark.parametrize("text", ["gone 0\nclip 1\n", "gone\nclip\n", "path label\ngone 0\nclip 1\n"])
def test_a_missing_first_row_is_no_title(listed, text):
    assert names(listed(text, "clip")) == ["gone", "clip"]
