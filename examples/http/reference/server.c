#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void answer(int client) {
    FILE *request = fdopen(client, "r");
    char line[1024] = "", name[100];
    int is_greeting = fgets(line, sizeof line, request) && sscanf(line, "GET /hello/%99s", name) == 1;
    while (strcmp(line, "\r\n") != 0 && fgets(line, sizeof line, request)) {}
    if (is_greeting) {
        dprintf(client, "HTTP/1.0 200 OK\r\n\r\nHello, %s!", name);
    } else {
        dprintf(client, "HTTP/1.0 404 Not Found\r\n\r\nNot found");
    }
    fclose(request);
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(atoi(argv[1]))};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 16) != 0) {
        perror("cannot listen");
        return 1;
    }
    for (;;) answer(accept(listener, NULL, NULL));
}
