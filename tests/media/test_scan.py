"""The scan meets what a loader's demuxer meets."""

import av
import numpy as np

from vidcheck.media.scan import scan_video


def test_damage_in_the_table_of_the_sound_cuts_the_scan_short(tmp_path):
    path = tmp_path / "a.mp4"
    with av.open(str(path), "w") as output:
        video = output.add_stream("libx264", rate=24, width=32, height=32, pix_fmt="yuv420p")
        sound = output.add_stream("aac", rate=24_000, layout="mono")
        for index in range(48):
            output.mux(video.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), index, np.uint8))))
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 1000), np.float32), "fltp", "mono")
            samples.sample_rate = 24_000
            output.mux(sound.encode(samples))
        output.mux([*video.encode(), *sound.encode()])
    assert len(scan_video(str(path), lambda *_: None).packets) == 48
    content = bytearray(path.read_bytes())
    second = content.rindex(b"stco") + 16  # where the offset of the sound's second chunk stands
    content[second : second + 4] = (1 << 24).to_bytes(4)
    path.write_bytes(content)
    assert len(scan_video(str(path), lambda *_: None).packets) < 48
