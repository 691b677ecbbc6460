/* Usage: check EXPECTED NUMBER... */
#include <stdio.h>
#include <stdlib.h>

int largest(const int *numbers, int count);

int main(int argc, char **argv) {
    int numbers[argc], expected = atoi(argv[1]);
    for (int i = 2; i < argc; i++) numbers[i - 2] = atoi(argv[i]);
    int actual = largest(numbers, argc - 2);
    printf("largest returned %d, and %d was expected.\n", actual, expected);
    return actual != expected;
}
