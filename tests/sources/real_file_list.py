"""Print how many samples one of DALI's readers gets from each list, or null where it raises."""

import json
import sys

from nvidia.dali import Pipeline, fn


def samples_in(file_list, reader, in_frames, sequence_length, stride):
    options = {"file_list": file_list, "sequence_length": sequence_length, "stride": stride, "name": "reader"}
    with Pipeline(1, 1, 0 if reader == "dali-reader" else None) as pipeline:
        if reader == "dali-reader":
            outputs = fn.readers.video(
                device="gpu",
                file_list_frame_num=in_frames,
                file_list_include_preceding_frame=False,
                **options,
            )
        else:
            unit = "frames" if in_frames else "timestamps"
            outputs = fn.experimental.readers.video(device="cpu", file_list_format=unit, **options)
        pipeline.set_outputs(*outputs)
    try:
        pipeline.build()
    except RuntimeError:
        return None
    return pipeline.epoch_size("reader")


if __name__ == "__main__":
    request = json.load(sys.stdin)
    print(json.dumps([samples_in(path, **request["options"]) for path in request["lists"]]))
