"""`fix --whole` asks and delivers nothing, or every label is still with its own video.

Each video shows a number of its own, which its name does not give away, and each label holds that number.
"""

import csv
import functools
import io
import itertools
import json
import os
import pickle
import random
import re

import av
import numpy as np
import pytest
import webdataset
from hand_built import TRUNCATED, lay_out, write_run, write_shard
from support import snapshot, vidcheck

ROUNDS = int(os.environ.get("VIDCHECK_PAIRINGS", 60))


@functools.cache
def video(number):
    with av.open(output := io.BytesIO(), "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", rate=24, width=32, height=32)
        frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), 10 * number, np.uint8), format="rgb24")
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return output.getvalue()


def shown_by(content):
    with av.open(io.BytesIO(content)) as container:
        return round(next(container.decode(video=0)).to_ndarray(format="rgb24").mean() / 10)


def number_in(text):
    return int(re.findall(r"\d+", str(text))[-1])


def array_bytes(values):
    np.save(output := io.BytesIO(), np.array(values))
    return output.getvalue()


# Each kind of label is its files, by the videos' names and numbers, and its reader.
BY_POSITION = {
    "prompts.txt": (
        lambda numbers: "".join(f"a clip of {number}\n" for number in numbers),
        lambda path: path.read_text().splitlines(),
    ),
    "classes.lst": (lambda numbers: "\r\n".join(map(str, numbers)), lambda path: path.read_text().split()),
    "captions.json": (
        lambda numbers: json.dumps([{"text": f"clip {number}"} for number in numbers]),
        lambda path: json.loads(path.read_text()),
    ),
    "scores.csv": (
        lambda numbers: "note,score\n" + "".join(f'"two\nlines",{number}\n' for number in numbers),
        lambda path: [row["score"] for row in csv.DictReader(io.StringIO(path.read_text()))],
    ),
    "targets.npy": (array_bytes, lambda path: np.load(path).tolist()),
    "order.pkl": (pickle.dumps, lambda path: pickle.loads(path.read_bytes())),
    "raw.bin": (bytes, lambda path: list(path.read_bytes())),
    "config.yaml": (
        lambda numbers: "".join(f"- {number}\n" for number in numbers),
        lambda path: path.read_text().splitlines(),
    ),
}
NAMINGS = [
    lambda place: f"videos/clip{place:02}.mp4",
    lambda place: f"{place}.mp4",
    lambda place: f"{'ab'[place % 2]}/x{place}.mp4",
    lambda place: f"scene_{place}/video.mp4",
]


class Loose:
    """Videos in folders, with some kinds of labels. `readers` each give a label and its video's bytes."""

    def __init__(self, root, chance):
        self.root, self.answers, self.readers = root, [], []
        count, naming = chance.randint(3, 7), chance.choice(NAMINGS)
        self.names = sorted(map(naming, range(count)))
        self.numbers = chance.sample(range(count), count)
        self.bad = set(chance.sample(self.names, chance.randint(1, 2)))
        self.source = root
        lay_out(root, dict(zip(self.names, map(video, self.numbers), strict=True)))
        has_list = chance.random() < 0.3
        if has_list:
            order = chance.sample(range(count), count)
            self.names, self.numbers = ([some[at] for at in order] for some in (self.names, self.numbers))
            self.source = lay_out(root, {"videos.txt": "\n".join(self.names)}) / "videos.txt"
        kinds = [
            self.beside,
            self.table,
            *[functools.partial(self.file_in_order, one) for one in BY_POSITION],
        ]
        if not has_list:
            kinds += [self.folder_in_order, self.second_view, self.beside, self.table]
        for add in dict.fromkeys(chance.sample(kinds, chance.randint(1, 3))):
            add()

    def videos_in(self, dest):
        if self.source != self.root:
            return [dest / name for name in (dest / "videos.txt").read_text().split()]
        return sorted(path for path in dest.rglob("*.mp4") if "hr" not in path.relative_to(dest).parts)

    def zipped(self, labels_in):
        self.readers.append(
            lambda dest: zip(
                labels_in(dest), (path.read_bytes() for path in self.videos_in(dest)), strict=True
            )
        )

    def file_in_order(self, name):
        write, read = BY_POSITION[name]
        lay_out(self.root, {name: write(self.numbers)})
        self.answers.append(name)
        self.zipped(lambda dest: read(dest / name))

    def folder_in_order(self):
        lay_out(self.root, {f"poses/p{at}.dat": str(number) for at, number in enumerate(self.numbers)})
        self.answers.append("poses")
        self.zipped(lambda dest: [path.read_text() for path in sorted(dest.glob("poses/*"))])

    def second_view(self):
        if not self.names[0].startswith("videos/"):
            return
        names = [name.replace("videos/", "hr/") for name in self.names]
        lay_out(self.root, dict(zip(names, map(video, self.numbers), strict=True)))
        self.answers += ["hr", "videos"]
        self.zipped(lambda dest: [shown_by(path.read_bytes()) for path in sorted(dest.glob("hr/*"))])

    def beside(self):
        lay_out(
            self.root, {f"{name[:-4]}.cap": str(n) for name, n in zip(self.names, self.numbers, strict=True)}
        )
        self.zipped(lambda dest: [path.with_suffix(".cap").read_text() for path in self.videos_in(dest)])
        if self.source == self.root:
            self.zipped(lambda dest: [path.read_text() for path in sorted(dest.rglob("*.cap"))])

    def table(self):
        rows = zip(self.names, self.numbers, strict=True)
        lay_out(self.root, {"meta.tsv": "clip\tn\n" + "".join(f"{name[:-4]}\t{n}\n" for name, n in rows)})

        def read(dest):
            rows = (line.split("\t") for line in (dest / "meta.tsv").read_text().splitlines()[1:])
            return [(number, (dest / f"{name}.mp4").read_bytes()) for name, number in rows]

        self.readers.append(read)


class Sharded:
    """Shards, with their labels inside, in shards of their own, or in one file for them all."""

    def __init__(self, root, chance):
        self.root, self.source, self.answers, self.readers = root, root, [], []
        numbers = chance.sample(range(8), 8)
        halves = {half: range(4 * half, 4 * half + 4) for half in (0, 1)}
        self.bad = {f"videos/{at // 4}.tar#k{at}.mp4" for at in chance.sample(range(8), chance.randint(1, 5))}
        for half, places in halves.items():
            members = [
                [(f"k{at}.cls", b"%d" % numbers[at]), (f"k{at}.mp4", video(numbers[at]))] for at in places
            ]
            write_shard(root / f"videos/{half}.tar", dict(itertools.chain(*members)))
        self.readers.append(lambda dest: [(one["cls"], one["mp4"]) for one in self.samples(dest, "videos")])
        kind = chance.choice(["same keys", "other keys", "file"])
        if kind == "file":
            name = chance.choice(list(BY_POSITION))
            lay_out(root, {name: BY_POSITION[name][0](numbers)})
            self.answers.append(name)
            self.zipped(lambda dest: BY_POSITION[name][1](dest / name))
            return
        key = "k" if kind == "same keys" else "m"
        for half, places in halves.items():
            write_shard(root / f"metas/{half}.tar", {f"{key}{at}.txt": b"%d" % numbers[at] for at in places})
        self.answers += [] if kind == "same keys" else ["metas"]
        self.zipped(lambda dest: [one["txt"] for one in self.samples(dest, "metas")])

    def samples(self, dest, folder):
        return list(webdataset.WebDataset(sorted(map(str, dest.glob(f"{folder}/*.tar"))), shardshuffle=False))

    def zipped(self, labels_in):
        self.readers.append(
            lambda dest: zip(
                labels_in(dest), (one["mp4"] for one in self.samples(dest, "videos")), strict=True
            )
        )


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_no_label_comes_to_another_video(seed, tmp_path):
    chance, root, dest = random.Random(seed), tmp_path / "corpus", tmp_path / "ready"
    corpus = (Sharded if seed % 4 == 0 else Loose)(root, chance)
    run = write_run(
        tmp_path / "run", corpus.source, findings_of=lambda key: [TRUNCATED] * (key in corpus.bad)
    )
    before, command = snapshot(root), ["fix", run, "--dest", dest, "--whole"]
    outcome = vidcheck(*command)
    assert (outcome.code == 2) == bool(corpus.answers), outcome
    if corpus.answers:
        assert not dest.exists() and all(name in outcome.err for name in corpus.answers)
        outcome = vidcheck(*command, *(word for name in corpus.answers for word in ("--by-position", name)))
    if any(name.endswith((".pkl", ".bin", ".yaml")) for name in corpus.answers):  # which have no entries
        assert outcome.code == 2 and not dest.exists()
        return
    assert outcome.code == 1, outcome
    for read in corpus.readers:
        pairs = [(number_in(label), shown_by(content)) for label, content in read(dest)]
        assert pairs and all(label == shown for label, shown in pairs)
    delivered = snapshot(dest)
    assert vidcheck(*command).code == 1  # the answers are remembered
    assert (snapshot(dest), snapshot(root)) == (delivered, before)
