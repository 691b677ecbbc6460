#include <pthread.h>

#include "queue.h"

enum { CAPACITY = 8 };

static int items[CAPACITY], first, length;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

void queue_put(int item) {
    pthread_mutex_lock(&lock);
    while (length == CAPACITY) pthread_cond_wait(&changed, &lock);
    items[(first + length++) % CAPACITY] = item;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

int queue_take(void) {
    pthread_mutex_lock(&lock);
    while (length == 0) pthread_cond_wait(&changed, &lock);
    int item = items[first];
    first = (first + 1) % CAPACITY;
    length--;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return item;
}
