"""Training-like jobs: `jobs.py KIND --list=FILE`. Each prints a line for each video or step."""

import os
import sys
from pathlib import Path


def decord_under_a_dataloader(list_path):
    import torch.utils.data

    paths = [line.rpartition(" ")[0] for line in Path(list_path).read_text().splitlines()]

    class Clips(torch.utils.data.Dataset):
        def __len__(self):
            return len(paths)

        def __getitem__(self, index):
            import decord

            self.reader = decord.VideoReader(paths[index])  # kept, so that an idle worker holds one too
            os.write(1, f"{paths[index]}\n".encode())
            return self.reader.get_batch([len(self.reader) - 1]).asnumpy()[0, 0, 0]

    loader = torch.utils.data.DataLoader(Clips(), num_workers=2, persistent_workers=True)
    while True:
        list(loader)


def dali_reader(list_path):
    from nvidia.dali import fn, pipeline_def

    @pipeline_def(batch_size=1, num_threads=1, device_id=0)
    def clips():
        return fn.readers.video(device="gpu", file_list=list_path, sequence_length=16)[0]

    pipeline = clips()
    pipeline.build()
    while True:
        pipeline.run()
        print("step", flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2].partition("=")[2])
