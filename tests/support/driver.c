/* driver THREADS FILE... NUMBER...: calls `kernel` on the files' bytes, writes them back, and prints its result.
 * ARRAYS is the number of files, and ARGUMENTS lists each array[i] and number(i). Each array ends at a dead page. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "kernel.h"

#define PAGE 65536
#define number(i) strtod(argv[2 + ARRAYS + (i)], NULL)

typedef struct { aliquot_task task; void *closure; int32_t slot; pthread_t thread; } job;

static void *work(void *own) {
    ((job *)own)->task(((job *)own)->closure, ((job *)own)->slot);
    return NULL;
}

static int32_t most_slots = 1;

static void run(const aliquot_runner *runner, aliquot_task task, void *closure, int32_t slots) {
    job jobs[slots];
    if (slots > runner->threads) abort();
    if (slots > most_slots) most_slots = slots;
    for (int32_t slot = 0; slot < slots; slot++) {
        jobs[slot] = (job){.task = task, .closure = closure, .slot = slot};
        if (pthread_create(&jobs[slot].thread, NULL, work, &jobs[slot])) abort();
    }
    for (int32_t slot = 0; slot < slots; slot++) pthread_join(jobs[slot].thread, NULL);
}

int main(int argc, char **argv) {
    aliquot_runner runner = {run, atoi(argv[1]), 0};
    void *array[ARRAYS];
    FILE *file[ARRAYS];
    size_t bytes[ARRAYS];
    if (argc < 2 + ARRAYS) abort();
    for (int i = 0; i < ARRAYS; i++) {
        if (!(file[i] = fopen(argv[2 + i], "r+b")) || fseek(file[i], 0, SEEK_END)) abort();
        bytes[i] = (size_t)ftell(file[i]);
        size_t room = (bytes[i] + PAGE - 1) / PAGE * PAGE;
        char *pages = mmap(NULL, room + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED || mprotect(pages + PAGE, room, PROT_READ | PROT_WRITE)) abort();
        array[i] = pages + PAGE + room - bytes[i];
        rewind(file[i]);
        if (fread(array[i], 1, bytes[i], file[i]) != bytes[i]) abort();
    }
    int result = kernel(ARGUMENTS, runner.threads ? &runner : NULL);
    for (int i = 0; i < ARRAYS; i++) {
        rewind(file[i]);
        if (fwrite(array[i], 1, bytes[i], file[i]) != bytes[i] || fclose(file[i])) abort();
    }
    printf("%d %d\n", result, (int)most_slots);
    return 0;
}
