#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "queue.h"

enum { ITEMS = 1000, MOST_PRODUCERS = 8 };

static void *produce(void *unused) {
    for (int item = 1; item <= ITEMS; item++) queue_put(item);
    return NULL;
}

int main(int argc, char **argv) {
    int count = atoi(argv[1]);
    pthread_t producers[MOST_PRODUCERS];
    for (int i = 0; i < count; i++) pthread_create(&producers[i], NULL, produce, NULL);
    long sum = 0;
    for (int i = 0; i < count * ITEMS; i++) sum += queue_take();
    for (int i = 0; i < count; i++) pthread_join(producers[i], NULL);
    printf("%ld\n", sum);
}
