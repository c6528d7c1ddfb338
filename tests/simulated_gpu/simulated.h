/* What the parts of the simulated GPU share. */
#pragma once

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

/* A texture is a plane in ordinary memory. */
typedef struct {
    const unsigned char *data;
    size_t width, height, pitch;
} Plane;

/* What stands in for this function of the CUDA runtime, or NULL. */
void *runtime_function(const char *name);
/* The mangled name of a function in one of DALI's libraries, or "". */
const char *function_name(const void *address);
void run_kernel(const void *kernel, void **arguments);

static inline void give_up(const char *why, const char *what) {
    fprintf(stderr, "simulated GPU: %s %s\n", why, what);
    abort();
}
