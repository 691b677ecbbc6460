/* Adds up a list, and walks one step past its end. */
#include <stdio.h>

struct node {
    int value;
    struct node *next;
};

int main(void) {
    struct node second = {2, NULL}, first = {1, &second};
    struct node *at = &first;
    int sum = 0;
    for (int step = 1; step <= 3; step++) {
        printf("step %d\n", step);
        sum += at->value;
        at = at->next;
    }
    printf("sum %d\n", sum);
    return 0;
}
