#include <stdio.h>
#include <stdlib.h>

int is_palindrome(const char *word) {
    int last = 0;
    while (word[last + 1]) last++;
    return word[0] == word[last];
}

int main(void) {
    char *word = malloc(256);
    while (scanf("%255s", word) == 1) {
        printf("%s: %s\n", word, is_palindrome(word) ? "yes" : "no");
    }
    return 0;
}
