/* Built as libcuda.so.1 and libnvcuvid.so.1: one GPU of architecture 8.6 that decodes 8-bit H.264. */
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

struct caps {
    unsigned codec, chroma, extra_bits, reserved[3];
    unsigned char supported, decoders;
    unsigned short outputs;
    unsigned max_width, max_height, max_blocks;
    unsigned short min_width, min_height;
};

int cuInit(unsigned flags) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible && strcmp(visible, "0") ? 100 : 0;
}
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Pretend GPU"); return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == 75 ? 8 : 6; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return 0; }
int cuDevicePrimaryCtxRelease(int device) { return 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuMemGetInfo_v2(size_t *available, size_t *total) { *available = *total = 8ul << 30; return 0; }

int cuvidGetDecoderCaps(struct caps *caps) {
    caps->supported = caps->codec == 4 && !caps->extra_bits;
    caps->outputs = 1;
    caps->max_width = 4096, caps->max_height = 2304, caps->min_width = 48, caps->min_height = 16;
    return 0;
}
