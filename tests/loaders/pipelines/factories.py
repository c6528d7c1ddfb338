"""Pipelines as users write them. They run in a folder that has the videos and the list which they name."""

import os
import sys
import tempfile
import time

from nvidia.dali import Pipeline, fn, ops, pipeline_def, types
from nvidia.dali.plugin.base_iterator import _DaliBaseIterator

print("a module may print as it is imported")


@pipeline_def(batch_size=2, num_threads=1, device_id=None)
def on_cpu():
    frames, label = fn.experimental.readers.video(
        file_list="list.txt", file_list_format="frames", sequence_length=8, stride=2, random_shuffle=True
    )
    return fn.resize(frames, resize_shorter=32), label


@pipeline_def(batch_size=2, num_threads=1, device_id=0)
def on_gpu(shard=0, skip_vfr_check=False):
    frames, label = fn.readers.video_resize(
        device="gpu",
        file_list="list.txt",
        file_list_frame_num=True,
        sequence_length=8,
        dtype=types.FLOAT,
        skip_vfr_check=skip_vfr_check,
        resize_shorter=fn.random.uniform(range=(32, 48)),
        shard_id=shard,
        num_shards=2,
        name="Reader",
    )
    return fn.flip(frames), label


def gpu_iterator():
    """Every framework's iterator is made by this class, which needs no framework."""
    pipelines = [on_gpu(shard) for shard in range(2)]
    pipelines[0].build()
    print(pipelines[0].epoch_size("Reader"))
    return _DaliBaseIterator(pipelines, reader_name="Reader")


def torch_iterator():
    from nvidia.dali.plugin.pytorch import DALIGenericIterator

    return DALIGenericIterator([on_gpu()], ["data", "label"], reader_name="Reader")


class AsAClass(Pipeline):
    def __init__(self):
        super().__init__(1, 1, 0)
        self.reader = ops.VideoReader(device="gpu", filenames=["a.mp4"], sequence_length=3)

    def define_graph(self):
        return self.reader(stride=2)


def warms_up():
    pipeline = AsAClass()
    pipeline.build()
    pipeline.run()
    raise AssertionError("it ran")


def raises():
    raise KeyError("DATA")


def crashes():
    os.abort()


def hangs():
    time.sleep(1000)


def returns_nothing():
    on_cpu()


def with_temporary_list(rows, device="cpu"):
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as listed:
        pipeline = Pipeline(1, 1, None)
        with pipeline:
            reader = fn.experimental.readers.video(device=device, file_list=listed.name, sequence_length=8)
            pipeline.set_outputs(*reader)
        listed.write(rows)  # DALI reads it only when it builds
        listed.flush()
        pipeline.build()
    return pipeline


@pipeline_def(batch_size=1, num_threads=1, device_id=None)
def decoder():
    encoded, _ = fn.readers.file(files=["a.mp4"])
    return fn.decoders.video(
        encoded, device="cpu", start_frame=fn.random.choice(9), sequence_length=4, stride=2
    )


@pipeline_def(batch_size=1, num_threads=1, device_id=None)
def streaming(policy):
    return fn.experimental.inputs.video(name="v", sequence_length=8, last_sequence_policy=policy)


@pipeline_def(batch_size=1, num_threads=1, device_id=None)
def spread(uniform_sample):
    return fn.experimental.readers.video(
        filenames=["short.mp4"], sequence_length=99, uniform_sample=uniform_sample
    )


def rewrites():
    pipelines = []
    for video in ("a.mp4", "vfr.mp4"):
        with open("list.txt", "w") as listed:
            listed.write(f"{video} 0\n")
        pipelines.append(on_cpu())
        pipelines[-1].build()
    return pipelines


def dynamic():
    import nvidia.dali.experimental.dynamic as ndd

    return ndd.experimental.readers.Video(filenames=["a.mp4"], sequence_length=4, device="cpu")


@pipeline_def(batch_size=1, num_threads=1, device_id=0)
def from_roots(roots):
    return tuple(
        fn.readers.video(device="gpu", file_root=root, sequence_length=8)[0] for root in roots.split()
    )


if __name__ == "__main__":
    bare = from_roots(sys.argv[1])
    bare.build()
    bare.run()
