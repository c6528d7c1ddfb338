"""Ask the NVIDIA driver what it has. A script of its own, so that a broken driver takes only this down.

After each step it prints all that it has learnt, as a line of JSON. With an argument it also asks NVDEC.
"""

from __future__ import annotations

import json
import struct
import sys
from ctypes import CDLL, byref, c_int, c_size_t, c_void_p, create_string_buffer
from typing import Any

# Codec, chroma format and bits above 8, in cuviddec.h's numbers.
_FORMATS = {
    "H.264": (4, 1, 0),
    "H.264 10-bit": (4, 1, 2),
    "HEVC": (8, 1, 0),
    "HEVC 10-bit": (8, 1, 2),
    "VP8": (9, 1, 0),
    "VP9": (10, 1, 0),
    "AV1": (11, 1, 0),
    "MPEG-4": (2, 1, 0),
    "MJPEG": (5, 1, 0),
}
_CAPS_BYTES = 88
_CAPABILITY_ATTRIBUTES = (75, 76)  # major and minor
_COMPUTE_MODE_ATTRIBUTE, _EXCLUSIVE_PROCESS = 20, 3


def _list_nvdec_formats(nvcuvid: Any) -> dict[str, str]:
    """Return the sizes for each format that NVDEC decodes to 8-bit NV12, which is what DALI asks for."""
    formats = {}
    for name, inputs in _FORMATS.items():
        caps = create_string_buffer(struct.pack("3I", *inputs), _CAPS_BYTES)
        if nvcuvid.cuvidGetDecoderCaps(caps) == 0:
            is_supported, _, outputs, *largest, _, min_width, min_height = struct.unpack_from(
                "BBH3I2H", caps.raw, 24
            )
            if is_supported and outputs & 1:
                formats[name] = "{}x{} to {}x{}".format(min_width, min_height, *largest)
    return formats


def _describe_gpu(cuda: Any, nvcuvid: Any, ordinal: int) -> dict[str, Any]:
    device, context, free, total = c_int(), c_void_p(), c_size_t(), c_size_t()
    name, capability = create_string_buffer(256), [c_int(), c_int()]
    cuda.cuDeviceGet(byref(device), ordinal)
    cuda.cuDeviceGetName(name, len(name), device)
    for number, attribute in zip(capability, _CAPABILITY_ATTRIBUTES):
        cuda.cuDeviceGetAttribute(byref(number), attribute, device)
    mode, nvdec = c_int(), None
    cuda.cuDeviceGetAttribute(byref(mode), _COMPUTE_MODE_ATTRIBUTE, device)
    if cuda.cuDevicePrimaryCtxRetain(byref(context), device) == 0:
        cuda.cuCtxSetCurrent(context)
        cuda.cuMemGetInfo_v2(byref(free), byref(total))
        if nvcuvid is not None:
            nvdec = _list_nvdec_formats(nvcuvid)
        cuda.cuDevicePrimaryCtxRelease(device)
    return {
        "name": name.value.decode(errors="replace"),
        "capability": [number.value for number in capability],
        "free_bytes": free.value,
        "is_exclusive": mode.value == _EXCLUSIVE_PROCESS,
        "nvdec": nvdec,
    }


def main() -> None:
    facts: dict[str, Any] = {}

    def report(**news: Any) -> None:
        facts.update(news)
        print(json.dumps(facts), flush=True)

    try:
        cuda = CDLL("libcuda.so.1")
    except OSError as error:
        report(load_error=str(error))
        return
    with open("/proc/self/maps") as maps:
        report(library=next((line.split(None, 5)[-1].strip() for line in maps if "/libcuda." in line), None))
    version, count, nvcuvid = c_int(), c_int(), None
    cuda.cuDriverGetVersion(byref(version))
    report(cuda_version=version.value, init_code=cuda.cuInit(0))
    if sys.argv[1:]:
        try:
            nvcuvid = CDLL("libnvcuvid.so.1")
        except OSError as error:
            report(nvcuvid_error=str(error))
    if facts["init_code"] != 0:
        return
    status = cuda.cuDeviceGetCount(byref(count))
    if status == 0:
        report(gpus=[_describe_gpu(cuda, nvcuvid, ordinal) for ordinal in range(count.value)])


if __name__ == "__main__":
    main()
