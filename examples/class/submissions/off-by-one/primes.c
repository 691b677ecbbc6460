#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    long limit = atol(argv[1]), count = 0;
    char *composite = calloc(limit + 1, 1);
    for (long n = 2; n <= limit; n++) {
        if (composite[n]) continue;
        count++;
        for (long multiple = n * n; multiple <= limit; multiple += n) composite[multiple] = 1;
    }
    free(composite);
    printf("%ld\n", count);
}
