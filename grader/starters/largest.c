#include <limits.h>
#include <stdio.h>

int main(void) {
    int largest = INT_MIN, count = 0, number;
    while (scanf("%d", &number) == 1) {
        if (number > largest) largest = number;
        count++;
    }
    if (count == 0) {
        fputs("no numbers\n", stderr);
        return 1;
    }
    printf("%d\n", largest);
    return 0;
}
