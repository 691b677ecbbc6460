#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int limit = atoi(argv[1]), count = limit > 2;
    for (int n = 3; n < limit; n += 2) {
        int divisor = 3;
        while (divisor * divisor <= n && n % divisor) divisor += 2;
        count += divisor * divisor > n;
    }
    printf("%d\n", count);
}
