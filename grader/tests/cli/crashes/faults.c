#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;
pthread_barrier_t both;
int shared;

void *store(void *place) {
    *(int *)place = 1;
    return NULL;
}
int odd(int n);
int even(int n) { return odd(n + 1) + 1; }
int odd(int n) { return even(n + 1) + 1; }
void *backwards(void *unused) {
    pthread_mutex_lock(&b);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&a);
    return NULL;
}
void *spin(void *unused) {
    for (;;) {}
}
void *count(void *unused) {
    shared++;
    return NULL;
}
void huge(void) {
    volatile char array[64 << 20];
    array[0] = 1;
}

#define IS(name) (strcmp(argv[1], name) == 0)
int main(int argc, char **argv) {
    pthread_t thread;
    char *nothing = NULL, *block = malloc(1), *literal = "text";
    void (*function)(void) = NULL;
    pthread_barrier_init(&both, NULL, 2);
    if (IS("null")) store(NULL);
    if (IS("library")) return strlen(nothing);
    if (IS("call")) function();
    if (IS("wild")) store((void *)0x123456780);
    if (IS("literal")) literal[0] = 'T';
    if (IS("recursion")) even(0);
    if (IS("array")) huge();
    if (IS("assert")) assert(argc == 9);
    if (IS("free")) free(block), free(block);
    if (IS("divide")) return 7 / (argc - 2);
    if (IS("overflow")) return printf("%d\n", 2147483647 + argc) < 0;
    if (IS("sleep")) sleep(100);
    if (IS("thread")) pthread_create(&thread, NULL, store, NULL), pthread_join(thread, NULL);
    if (IS("spin")) pthread_create(&thread, NULL, spin, NULL), pthread_join(thread, NULL);
    if (IS("race")) pthread_create(&thread, NULL, count, NULL), usleep(100000), shared = 5, pthread_join(thread, NULL);
    if (IS("deadlock")) {
        pthread_mutex_lock(&a);
        pthread_create(&thread, NULL, backwards, NULL);
        pthread_barrier_wait(&both);
        pthread_mutex_lock(&b);
    }
}
