"""Lists whose letters are too few, or too unlike prose, for some detectors of encodings."""

import pytest

from vidcheck.sources.lists.text import ListText

DIGITS = "".join(f"{row % 97}/{row * 7919}.webm,{row % 50},{row}\r\n" for row in range(300))
CASES = [
    *((DIGITS, encoding) for encoding in ("utf-16", "utf-16-le", "utf-16-be")),
    *(("".join(f"猫{row * 37}.mp4\r\n" for row in range(100)), name) for name in ("utf-8", "utf-8-sig")),
    *(("niñoWmIvsFgWdPQ.mp4 3929\n", encoding) for encoding in ("utf-8", "utf-8-sig", "cp1252")),
    *(("ÉTÉ7773.mp4\nÉTÉ5878.mp4\n", encoding) for encoding in ("utf-8", "cp1252")),
    *((DIGITS * 20 + "café.mp4,1,2\r\n", encoding) for encoding in ("utf-8", "cp1252")),
    # Each shift puts another byte of a letter at the end of what is sampled.
    *(("a" * shift + "一个人在跑步.mp4\n" * 5000, "utf-8") for shift in range(23)),
]


@pytest.mark.parametrize(("text", "encoding"), CASES, ids=[f"{n}-{case[1]}" for n, case in enumerate(CASES)])
def test_the_text_is_what_was_saved(tmp_path, text, encoding):
    (path := tmp_path / "list.txt").write_bytes(text.encode(encoding))
    is_the_same = "".join(ListText(str(path), "list").lines()) == text  # a diff of these would take minutes
    assert is_the_same
