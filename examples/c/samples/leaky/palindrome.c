#include <stdio.h>
#include <stdlib.h>

int is_palindrome(const char *word) {
    const char *end = word;
    while (*end) end++;
    while (word < end) {
        if (*word++ != *--end) return 0;
    }
    return 1;
}

int main(void) {
    char *word = malloc(256);
    while (scanf("%255s", word) == 1) {
        printf("%s: %s\n", word, is_palindrome(word) ? "yes" : "no");
    }
    return 0;
}
