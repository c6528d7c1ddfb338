/* Built as libcuda.so.1: a machine whose GPUs have the one-letter names in PRETEND_GPUS. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NOT_INITIALIZED = 3 };

static char visible[8];
static int is_active[8];

int cuInit(unsigned flags) {
    const char *all = getenv("PRETEND_GPUS"), *chosen = getenv("CUDA_VISIBLE_DEVICES");
    if (*visible) return 0;
    if (!chosen) strcpy(visible, all);
    for (; chosen && *chosen; chosen++)
        if (*chosen != ',') visible[strlen(visible)] = all[*chosen - '0'];
    return 0;
}
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int cuDeviceGetCount(int *count) { *count = strlen(visible); return *count ? 0 : NOT_INITIALIZED; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) { sprintf(name, "Card %c", visible[device]); return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = 0; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { is_active[device] = 1; return 0; }
int cuDevicePrimaryCtxRelease(int device) { is_active[device] = 0; return 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) { *active = is_active[device]; return 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuMemGetInfo_v2(size_t *available, size_t *total) { *available = *total = 8ul << 30; return 0; }
