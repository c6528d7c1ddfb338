/* The two steps that vidcheck takes for every pixel. Each gives the very numbers of its slow twin in Python.
 *
 * The loops are plain, so that any compiler vectorises them. Nothing here allocates or keeps state.
 */
#include <stddef.h>
#include <stdint.h>

/* The AVX2 version is chosen when the library is loaded, which takes glibc's indirect functions. */
#if defined(__x86_64__) && defined(__GLIBC__) && defined(__has_attribute)
#if __has_attribute(target_clones)
#define FOR_EACH_CPU __attribute__((target_clones("avx2", "default")))
#endif
#endif
#ifndef FOR_EACH_CPU
#define FOR_EACH_CPU
#endif
#define INLINE static inline __attribute__((always_inline))

enum { BLOCK_PIXELS = 512 }; /* of one row, so that what lies between the steps stays in the first cache */

typedef struct {
    const uint8_t *data;
    ptrdiff_t stride_bytes;
} Plane;

/* The factors are in 1/8192, and black is an 8-bit level. */
typedef struct {
    int16_t luma, black, v_to_red, v_to_green, u_to_green, u_to_blue;
} Matrix;

INLINE ptrdiff_t clamped(ptrdiff_t index, ptrdiff_t count) {
    return index < 0 ? 0 : index < count ? index : count - 1;
}

/* Write chroma for `pairs` pairs of pixels from chroma column `left` on, in sixteenths of a level from grey.
 * As in DALI's kernels, each value is three parts the nearest sample to one part the next, on both axes. */
INLINE void upsample(Plane plane, ptrdiff_t row, ptrdiff_t height, ptrdiff_t left, ptrdiff_t pairs,
                     ptrdiff_t columns, int16_t *restrict chroma) {
    const uint8_t *near = plane.data + row / 2 * plane.stride_bytes;
    const uint8_t *far = plane.data + clamped(row / 2 + (row % 2 ? 1 : -1), height / 2) * plane.stride_bytes;
    ptrdiff_t before = clamped(left - 1, columns), after = clamped(left + pairs, columns);
    int16_t down[BLOCK_PIXELS / 2 + 2];
    for (ptrdiff_t i = 0; i < pairs; i++) down[i + 1] = 3 * near[left + i] + far[left + i];
    down[0] = 3 * near[before] + far[before];
    down[pairs + 1] = 3 * near[after] + far[after];
    for (ptrdiff_t i = 0; i < pairs; i++) {
        int16_t centre = 3 * down[i + 1] - 16 * 128;
        chroma[2 * i] = centre + down[i];
        chroma[2 * i + 1] = centre + down[i + 2];
    }
}

/* A 32-bit number in two halves. Vectors of 16-bit lanes work on these in half the time. */
typedef struct {
    int16_t high;
    uint16_t low;
} Wide;

INLINE Wide product(int16_t first, int16_t second) {
    return (Wide){(first * second) >> 16, (uint16_t)(first * second)};
}

INLINE Wide sum(Wide first, Wide second) {
    uint16_t low = first.low + second.low;
    return (Wide){first.high + second.high + (low < first.low), low};
}

/* Round a value in 1/2^17 of a level, and clip it. Past 511 it is black, as in swscale, which overflows. */
INLINE uint8_t to_level(Wide value) {
    int16_t level = (int16_t)(value.high + 1) >> 1;
    level = level > 511 ? 0 : level;
    level = level < 0 ? 0 : level;
    level = level > 255 ? 255 : level;
    return level;
}

/* Convert 8-bit 4:2:0 of even size to packed RGB, to the bit as swscale's accurate bilinear path does. */
FOR_EACH_CPU void convert_yuv420(const uint8_t *luma_data, ptrdiff_t luma_stride, const uint8_t *u_data,
                                 ptrdiff_t u_stride, const uint8_t *v_data, ptrdiff_t v_stride,
                                 ptrdiff_t width, ptrdiff_t height, const Matrix *given, uint8_t *restrict rgb) {
    const Matrix matrix = *given;
    for (ptrdiff_t row = 0; row < height; row++)
        for (ptrdiff_t left = 0; left < width; left += BLOCK_PIXELS) {
            ptrdiff_t count = width - left < BLOCK_PIXELS ? width - left : BLOCK_PIXELS;
            const uint8_t *luma = luma_data + row * luma_stride + left;
            int16_t u[BLOCK_PIXELS], v[BLOCK_PIXELS];
            uint8_t red[BLOCK_PIXELS], green[BLOCK_PIXELS], blue[BLOCK_PIXELS];
            upsample((Plane){u_data, u_stride}, row, height, left / 2, count / 2, width / 2, u);
            upsample((Plane){v_data, v_stride}, row, height, left / 2, count / 2, width / 2, v);
            for (ptrdiff_t i = 0; i < count; i++) {
                Wide grey = product(16 * (luma[i] - matrix.black), matrix.luma);
                Wide tint = sum(product(v[i], matrix.v_to_green), product(u[i], matrix.u_to_green));
                red[i] = to_level(sum(grey, product(v[i], matrix.v_to_red)));
                green[i] = to_level(sum(grey, tint));
                blue[i] = to_level(sum(grey, product(u[i], matrix.u_to_blue)));
            }
            for (ptrdiff_t i = 0; i < count; i++) {
                *rgb++ = red[i];
                *rgb++ = green[i];
                *rgb++ = blue[i];
            }
        }
}

/* A multiple of the three channels and of any vector's width, so that a lane always holds one channel. */
enum { LANES = 384 };

INLINE uint32_t measure_lanes(const uint8_t *picture, const uint8_t *expected, ptrdiff_t count,
                              uint8_t *restrict below, uint8_t *restrict above) {
    int32_t squares = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        uint8_t larger = picture[i] > expected[i] ? picture[i] : expected[i];
        uint8_t under = larger - picture[i], over = larger - expected[i];
        int16_t distance = (uint8_t)(under | over);
        below[i] = under > below[i] ? under : below[i];
        above[i] = over > above[i] ? over : above[i];
        squares += distance * distance;
    }
    return squares;
}

/* Return the sum of the squared differences of two RGB pictures. `furthest` gets how far the picture lies
 * below the expected one in red, green and blue, and then how far above. */
FOR_EACH_CPU uint64_t measure_gap(const uint8_t *picture, ptrdiff_t picture_stride, const uint8_t *expected,
                                  ptrdiff_t expected_stride, ptrdiff_t row_bytes, ptrdiff_t height,
                                  uint8_t *furthest) {
    uint8_t below[LANES] = {0}, above[LANES] = {0};
    uint64_t squares = 0;
    for (ptrdiff_t row = 0; row < height; row++) {
        const uint8_t *own = picture + row * picture_stride, *other = expected + row * expected_stride;
        ptrdiff_t done = 0;
        for (; done + LANES <= row_bytes; done += LANES)
            squares += measure_lanes(own + done, other + done, LANES, below, above);
        squares += measure_lanes(own + done, other + done, row_bytes - done, below, above);
    }
    for (int i = 0; i < 6; i++) furthest[i] = 0;
    for (int lane = 0; lane < LANES; lane++) {
        if (below[lane] > furthest[lane % 3]) furthest[lane % 3] = below[lane];
        if (above[lane] > furthest[3 + lane % 3]) furthest[3 + lane % 3] = above[lane];
    }
    return squares;
}
