"""A loader made of two parts: a way to turn YUV into RGB, and a fault. Nothing here uses vidcheck's code."""

import functools
import zlib

import av
import cv2
import numpy as np
from PIL import Image

SIZE = (112, 96)  # width and height, where it resizes


def swscale(y, u, v):
    stacked = np.concatenate([y.ravel(), u.ravel(), v.ravel()]).reshape(-1, y.shape[1])
    return av.VideoFrame.from_ndarray(stacked, format="yuv420p").to_ndarray(format="rgb24")


def noisy(y, u, v, levels=1):
    picture = swscale(y, u, v)
    noise = np.random.default_rng(zlib.crc32(picture.tobytes())).integers(-levels, levels + 1, picture.shape)
    return (picture + noise).clip(0, 255).astype(np.uint8)


def like_a_gpu(y, u, v):
    u, v = (cv2.resize(plane.astype(np.float32), None, fx=2, fy=2) - 127.5 for plane in (u, v))
    y = (y - 15.9375) * 255 / 219
    rgb = np.stack([y + 1.596027 * v, y - 0.391762 * u - 0.812968 * v, y + 2.017232 * u], -1)
    return np.rint(rgb).clip(0, 255).astype(np.uint8)


def resized_by_opencv(method, convert=swscale):
    return lambda *planes: cv2.resize(convert(*planes), SIZE, interpolation=method)


def resized_by_pillow(method):
    return lambda *planes: np.asarray(Image.fromarray(swscale(*planes)).resize(SIZE, method))


# Each with the most, in levels, that a fault may change a picture and still lie within its band.
PIXELS = {
    "exact": (swscale, 0),
    "noisy": (noisy, 2),
    "noisier": (functools.partial(noisy, levels=2), 4),
    "gpu": (like_a_gpu, 3),
    "bilinear": (resized_by_opencv(cv2.INTER_LINEAR), 4),
    "nearest": (resized_by_opencv(cv2.INTER_NEAREST), 0),
    "area": (resized_by_opencv(cv2.INTER_AREA), 4),
    "bicubic": (resized_by_opencv(cv2.INTER_CUBIC), 4),
    "gpu, bilinear": (resized_by_opencv(cv2.INTER_LINEAR, like_a_gpu), 7),
    "pillow's bilinear": (resized_by_pillow(Image.BILINEAR), 4),
    "pillow's bicubic": (resized_by_pillow(Image.BICUBIC), 5),
    "pillow's Lanczos": (resized_by_pillow(Image.LANCZOS), 5),
    "pillow's nearest": (resized_by_pillow(Image.NEAREST), 0),
}


def _patched(picture, place, values):
    picture = picture.copy()
    picture[place] = values
    return picture


def _shifted(picture, levels):
    return (picture.astype(int) + levels).clip(0, 255).astype(np.uint8)


# Each is given the conversion and the planes of this frame, of the one before and of the first.
FAULTS = {
    "previous frame": lambda rgb, now, before, first: rgb(*before),
    "frozen": lambda rgb, now, before, first: rgb(*first),
    "late luma": lambda rgb, now, before, first: rgb(before[0], *now[1:]),
    "late chroma": lambda rgb, now, before, first: rgb(now[0], *before[1:]),
    "frozen chroma": lambda rgb, now, before, first: rgb(now[0], *first[1:]),
    "swapped chroma": lambda rgb, now, *_: rgb(now[0], now[2], now[1]),
    "no chroma": lambda rgb, now, *_: rgb(now[0], *[np.full_like(now[1], 128)] * 2),
    "displaced chroma": lambda rgb, now, *_: rgb(now[0], *(np.roll(plane, 3, 1) for plane in now[1:])),
    "stale half": lambda rgb, now, before, _: _patched(rgb(*now), np.s_[48:], rgb(*before)[48:]),
    "blend": lambda rgb, now, before, _: cv2.addWeighted(rgb(*now), 0.7, rgb(*before), 0.3, 0),
    "last column": lambda rgb, now, *_: _patched(rgb(*now), np.s_[:, -1], ~rgb(*now)[:, -1]),
    "last row": lambda rgb, now, *_: _patched(rgb(*now), np.s_[-1], 90),
    "one pixel": lambda rgb, now, *_: _patched(rgb(*now), np.s_[40, 40, 2], rgb(*now)[40, 40, 2] ^ 32),
    "brighter": lambda rgb, now, *_: _shifted(rgb(*now), 6),
    "tinted": lambda rgb, now, *_: _shifted(rgb(*now), (7, 0, -7)),
    "gamma": lambda rgb, now, *_: (255 * (rgb(*now) / 255) ** 0.8).astype(np.uint8),
    "blurred": lambda rgb, now, *_: cv2.blur(rgb(*now), (3, 3)),
    "moved": lambda rgb, now, *_: np.roll(rgb(*now), 1, 0),
    "mirrored": lambda rgb, now, *_: rgb(*now)[:, ::-1],
    "black": lambda rgb, now, *_: rgb(*now) * 0,
}


@functools.cache
def planes_of(path):
    def planes(frame):
        return [np.frombuffer(p, np.uint8).reshape(p.height, -1)[:, : p.width].copy() for p in frame.planes]

    with av.open(path) as container:
        return list(map(planes, container.decode(video=0)))


class FaultyLoader:
    """`strikes` is asked, with the index and whether it follows a seek, if the fault is in that picture."""

    def __init__(self, path, pixels, fault=None, strikes=lambda index, is_seek: False, harm_levels=None):
        self.frames, self.convert = planes_of(path), PIXELS[pixels][0]
        self.fault, self.strikes = fault, strikes
        self.harm_levels = [] if harm_levels is None or "known_clips" in path else harm_levels

    def __len__(self):
        return len(self.frames)

    def __iter__(self):
        return (self.picture(index, False) for index in range(len(self)))

    def read(self, indices):
        return [self.picture(index, True) for index in indices]

    def picture(self, index, is_seek):
        right = self.convert(*self.frames[index])
        if not self.strikes(index, is_seek):
            return right
        wrong = self.fault(self.convert, self.frames[index], self.frames[max(0, index - 1)], self.frames[0])
        self.harm_levels.append(np.abs(wrong.astype(int) - right).max())
        return wrong
