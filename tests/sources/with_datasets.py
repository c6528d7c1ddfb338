"""Run in an environment that has Hugging Face's datasets. It writes Parquet, and reads any archive."""

import io
import pickle
import sys

import datasets
import pyarrow.parquet

VIDEO, IMAGE = datasets.Video(decode=False), datasets.Image(decode=False)
FEATURES = {
    "flat": VIDEO,
    "list": datasets.List(VIDEO),
    "beside-image": {"view": VIDEO, "poster": IMAGE},
    "bytes": datasets.Value("binary"),
}


def written(layout, rows):
    features = datasets.Features({"n": datasets.Value("int64"), "cam": FEATURES[layout]})
    table = pyarrow.Table.from_pylist(rows, features.arrow_schema)
    output = io.BytesIO()
    datasets.Dataset(table).to_parquet(output, batch_size=2)
    return output.getvalue()


def rows_of(path):
    """Return None if datasets raises."""
    builder = "parquet" if path.endswith(".parquet") else "webdataset"
    try:
        return list(
            datasets.load_dataset(builder, data_files=path, split="train", streaming=True).decode(False)
        )
    except Exception:
        return None


if __name__ == "__main__":
    datasets.disable_progress_bars()
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while True:
        try:
            name, *arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            break
        pickle.dump({"written": written, "rows_of": rows_of}[name](*arguments), answers)
        answers.flush()
