"""Pipelines as users write them. They run in a folder that has the videos and the list which they name."""

import os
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
