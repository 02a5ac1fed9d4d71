/* Prepares a picture for CLIP with no Python, and gets the very floats that transformers and Pillow give.
 *
 *     prepare [THREADS] < picture.ppm > pixel_values.f32
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "preprocess.h"

enum { MOST_THREADS = 64, LONGEST_SIDE = 1 << 20 };

typedef struct {
    aliquot_task task;
    void *closure;
    int32_t slot;
} job;

static void *do_job(void *argument) {
    const job *own = argument;
    own->task(own->closure, own->slot);
    return NULL;
}

/* The simplest runner starts a thread for each slot but the first. A real program would use its pool. */
static void run_on_threads(const aliquot_runner *runner, aliquot_task task, void *closure, int32_t slots) {
    job jobs[MOST_THREADS];
    pthread_t threads[MOST_THREADS];
    int started = 0;
    (void)runner;
    for (int32_t slot = slots - 1; slot >= 0; slot--) {
        jobs[slot] = (job){task, closure, slot};
        if (slot > 0 && pthread_create(&threads[started], NULL, do_job, &jobs[slot]) == 0)
            started++;
        else
            do_job(&jobs[slot]);
    }
    while (started > 0) pthread_join(threads[--started], NULL);
}

static void require(int condition, const char *complaint) {
    if (condition) return;
    fprintf(stderr, "prepare: %s\n", complaint);
    exit(1);
}

static uint8_t *read_ppm(int64_t *height, int64_t *width) {
    int brightest;
    int fields = scanf("P6 %9" SCNd64 " %9" SCNd64 " %5d", width, height, &brightest);
    require(fields == 3 && brightest == 255 && getchar() != EOF, "expected a binary 8-bit PPM with no comments");
    require(*height > 0 && *width > 0 && *height <= LONGEST_SIDE && *width <= LONGEST_SIDE, "bad size");
    size_t bytes = (size_t)(*height * *width * 3);
    uint8_t *pixels = malloc(bytes);
    require(pixels != NULL, "out of memory");
    require(fread(pixels, 1, bytes, stdin) == bytes, "the picture is cut short");
    return pixels;
}

int main(int argc, char **argv) {
    aliquot_runner runner = {run_on_threads, argc > 1 ? atoi(argv[1]) : 1, 100000};
    require(runner.threads >= 1 && runner.threads <= MOST_THREADS, "expected 1 to 64 threads");

    int64_t height, width, shape[3];
    uint8_t *image = read_ppm(&height, &width);
    require(preprocess_shape(1, height, width, shape) == ALIQUOT_OK, "the picture's shape is too extreme");
    size_t count = (size_t)(shape[0] * shape[1] * shape[2]);
    float *pixel_values = malloc(count * sizeof(float));
    require(pixel_values != NULL, "out of memory");

    require(preprocess(image, pixel_values, height, width, &runner) == ALIQUOT_OK, "preprocess failed");

    require(fwrite(pixel_values, sizeof(float), count, stdout) == count && fflush(stdout) == 0, "cannot write");
    free(pixel_values);
    free(image);
    return 0;
}
