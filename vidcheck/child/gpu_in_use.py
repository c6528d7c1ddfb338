"""Ask the driver, inside the loader's own process, which GPU that process uses."""

from __future__ import annotations

from ctypes import CDLL, byref, c_int, c_uint, create_string_buffer


def name_of_gpu_in_use(given_index: int) -> str | None:
    """Return the GPU's name, or None if this process has not started CUDA.

    A user's adapter may take another GPU than the one that it was given. This never starts CUDA, which
    would break an adapter that forks later.
    """
    try:
        cuda = CDLL("libcuda.so.1")
    except OSError:
        return None
    count, name = c_int(), create_string_buffer(256)
    if cuda.cuDeviceGetCount(byref(count)) != 0:
        return None
    in_use = [index for index in range(count.value) if _has_context(cuda, index)]
    index = in_use[0] if in_use and given_index not in in_use else given_index
    if index >= count.value or cuda.cuDeviceGetName(name, len(name), _device_at(cuda, index)) != 0:
        return None
    return name.value.decode(errors="replace")


def _device_at(cuda: CDLL, index: int) -> c_int:
    device = c_int()
    cuda.cuDeviceGet(byref(device), index)
    return device


def _has_context(cuda: CDLL, index: int) -> bool:
    flags, is_active = c_uint(), c_int()
    if hasattr(cuda, "cuDevicePrimaryCtxGetState"):
        cuda.cuDevicePrimaryCtxGetState(_device_at(cuda, index), byref(flags), byref(is_active))
    return bool(is_active.value)
