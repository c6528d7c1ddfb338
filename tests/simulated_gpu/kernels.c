/* DALI's three NV12-to-RGB kernels, with their arithmetic. Any other kernel ends the process. */
#include <math.h>
#include <string.h>

#include "simulated.h"

typedef struct {
    int is_float, is_normalized, is_rgb, is_full_range, truncates, is_biased;
} Output;

/* Bilinear, with pixel centres at halves and the edges clamped. */
static inline float sample(const Plane *plane, int channels, int channel, float x, float y) {
    float left = floorf(x - .5f), top = floorf(y - .5f), across = x - .5f - left, down = y - .5f - top;
    int last_x = plane->width - 1, last_y = plane->height - 1;
    int x0 = left < 0 ? 0 : left > last_x ? last_x : left, x1 = left + 1 > last_x ? last_x : left + 1;
    int y0 = top < 0 ? 0 : top > last_y ? last_y : top, y1 = top + 1 > last_y ? last_y : top + 1;
    const unsigned char *upper = plane->data + y0 * plane->pitch + channel,
                        *lower = plane->data + y1 * plane->pitch + channel;
    return (upper[x0 * channels] * (1 - across) + upper[x1 * channels] * across) * (1 - down) +
           (lower[x0 * channels] * (1 - across) + lower[x1 * channels] * across) * down;
}

/* Always BT.601. The kernel of 1.53 and later works in 0..1, which moves grey and black. */
static inline void store(void *picture, size_t at, float y, float u, float v, Output how) {
    float values[3] = {y, u, v};
    float grey = how.is_biased ? 127.5f : 128, black = how.is_biased ? 15.9375f : 16;
    u -= grey;
    v -= grey;
    if (how.is_rgb && how.is_full_range) {
        values[0] = y + 1.402f * v;
        values[1] = y - .344136f * u - .714136f * v;
        values[2] = y + 1.772f * u;
    } else if (how.is_rgb) {
        y = (y - black) * 255 / 219;
        values[0] = y + 1.596027f * v;
        values[1] = y - .391762f * u - .812968f * v;
        values[2] = y + 2.017232f * u;
    }
    for (int channel = 0; channel < 3; channel++) {
        float value = fminf(fmaxf(values[channel], 0), 255);
        if (how.is_float)
            ((float *)picture)[at + channel] = how.is_normalized ? value / 255 : value;
        else
            ((unsigned char *)picture)[at + channel] = how.truncates ? value : value + .5f;
    }
}

static void from_surface(void *out, int out_pitch, const unsigned char *yuv, int pitch, int height, int width,
                         Output how) {
    Plane chroma = {yuv + (size_t)height * pitch, width / 2, height / 2, pitch};
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            store(out, (size_t)y * out_pitch + 3 * x, yuv[y * pitch + x],
                  sample(&chroma, 2, 0, (x + .5f) / 2, (y + .5f) / 2),
                  sample(&chroma, 2, 1, (x + .5f) / 2, (y + .5f) / 2), how);
}

/* The legacy reader's old kernel, which samples the last column half a pixel away. */
static void from_textures(const Plane *luma, const Plane *chroma, void *out, int width, int height,
                          Output how) {
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            float shift = x == width - 1 ? 0 : .5f, at_x = x + shift, at_y = y + shift;
            store(out, 3 * ((size_t)y * width + x), sample(luma, 1, 0, at_x, at_y),
                  sample(chroma, 2, 0, at_x / 2, at_y / 2), sample(chroma, 2, 1, at_x / 2, at_y / 2), how);
        }
}

enum { FROM_FULL_RANGE = 1, TO_YCBCR = 2 }; /* of DALI's VideoColorSpaceConversionType */

#define ARGUMENT(type, index) (*(type *)arguments[index])

/* The template arguments are read from the kernel's mangled name. */
void run_kernel(const void *kernel, void **arguments) {
    static __thread const void *last_kernel;
    static __thread const char *name;
    if (kernel != last_kernel) name = function_name(last_kernel = kernel);
    const char *rest;
    char type;
    int first, second, third;
    if ((rest = strstr(name, "ConversionKernelI")) &&
        sscanf(rest, "ConversionKernelI%cLNS_29VideoColorSpaceConversionTypeE%dELb%dE", &type, &first,
               &second) == 3)
        from_surface(ARGUMENT(void *, 0), ARGUMENT(int, 1), ARGUMENT(void *, 2), ARGUMENT(int, 3),
                     ARGUMENT(int, 4), ARGUMENT(int, 5),
                     (Output){.is_float = type == 'f',
                              .is_normalized = second,
                              .is_rgb = first != TO_YCBCR,
                              .is_full_range = first == FROM_FULL_RANGE,
                              .is_biased = 1});
    else if ((rest = strstr(name, "yuv_to_rgb_kernelI")) &&
             sscanf(rest, "yuv_to_rgb_kernelILb%dE", &first) == 1)
        from_surface(ARGUMENT(void *, 2), ARGUMENT(int, 3), ARGUMENT(void *, 0), ARGUMENT(int, 1),
                     ARGUMENT(int, 5), ARGUMENT(int, 4), (Output){.is_rgb = 1, .is_full_range = first});
    else if ((rest = strstr(name, "process_frame_kernelI")) &&
             sscanf(rest, "process_frame_kernelI%cLb%dELb%dELb%dE", &type, &first, &second, &third) == 4)
        from_textures(ARGUMENT(Plane *, 0), ARGUMENT(Plane *, 1), ARGUMENT(void *, 2), ARGUMENT(int, 6),
                      ARGUMENT(int, 7),
                      (Output){.is_float = type == 'f',
                               .is_normalized = first,
                               .is_rgb = second,
                               .is_full_range = third,
                               .truncates = 1});
    else
        give_up("no such kernel here:", name);
}
