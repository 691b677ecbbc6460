/* Loopback for a host that has no network namespaces. Preloaded, it turns internet sockets into Unix sockets in the
 * folder $GRADER_LOOPBACK. It guards nothing: seccomp refuses real internet sockets, with or without it.
 *
 * It keeps no table, so sockets survive dup, fork and exec. A socket's priority says which kind it stands for, and its
 * name is a letter and the port: t for TCP and u for UDP, in capitals if it is only for IPv6. The number of slashes
 * before the name says which address it was bound to. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ({ static __typeof__(name) *found; found ? found : (found = dlsym(RTLD_NEXT, #name)); })

enum kind { OTHER = 0, IPV4 = 4, ONLY_IPV6 = 5, DUAL = 6 };
enum host { LOCAL4 = 1, LOCAL6, ANY };
struct place { enum host host; int port; };

static char folder[sizeof ((struct sockaddr_un *)0)->sun_path - 10];

__attribute__((constructor)) static void find_folder(void) {
    const char *named = getenv("GRADER_LOOPBACK");
    snprintf(folder, sizeof folder, "%s", named ? named : "");
}

static int fail(int code) { return errno = code, -1; }

static int option(int fd, int name) {
    int value = 0, before = errno;
    REAL(getsockopt)(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return errno = before, value;
}

static enum kind kind_of(int fd) {
    int priority = option(fd, SO_PRIORITY);
    return priority >= IPV4 && priority <= DUAL && option(fd, SO_DOMAIN) == AF_UNIX ? priority : OTHER;
}

static int mark(int fd, int kind) {
    if (fd >= 0 && kind) REAL(setsockopt)(fd, SOL_SOCKET, SO_PRIORITY, &kind, sizeof kind);
    return fd;
}

/* False for an address that is not this machine's. */
static int read_address(const struct sockaddr *address, socklen_t size, struct place *place) {
    const struct sockaddr_in6 *six = (const void *)address;
    const unsigned char *four = (const void *)&((const struct sockaddr_in *)address)->sin_addr;
    if (!address || size < sizeof(struct sockaddr_in)) return 0;
    place->port = ntohs(six->sin6_port);
    if (address->sa_family == AF_INET6) {
        if (IN6_IS_ADDR_LOOPBACK(&six->sin6_addr)) return place->host = LOCAL6;
        if (IN6_IS_ADDR_UNSPECIFIED(&six->sin6_addr)) return place->host = ANY;
        if (!IN6_IS_ADDR_V4MAPPED(&six->sin6_addr)) return 0;
        four = six->sin6_addr.s6_addr + 12;
    }
    return place->host = four[0] == 127 ? LOCAL4 : (four[0] | four[1] | four[2] | four[3]) ? 0 : ANY;
}

static void write_address(int fd, struct place place, struct sockaddr *address, socklen_t *size) {
    struct sockaddr_in four = {AF_INET, htons(place.port), {htonl(place.host == ANY ? INADDR_ANY : INADDR_LOOPBACK)}};
    struct sockaddr_in6 six = {AF_INET6, htons(place.port)};
    if (!address || !size) return;
    six.sin6_addr.s6_addr[15] = place.host != ANY;
    if (place.host == LOCAL4) memcpy(six.sin6_addr.s6_addr + 10, "\xff\xff\x7f", 3);
    int is_four = kind_of(fd) == IPV4;
    socklen_t whole = is_four ? sizeof four : sizeof six;
    memcpy(address, is_four ? (void *)&four : &six, *size < whole ? *size : whole);
    *size = whole;
}

static struct sockaddr_un name_of(int fd, struct place place, int is_only_six) {
    struct sockaddr_un name = {AF_UNIX};
    char letter = (option(fd, SO_TYPE) == SOCK_STREAM ? "tT" : "uU")[is_only_six];
    snprintf(name.sun_path, sizeof name.sun_path, "%s%.*s%c%hu", folder, place.host, "///", letter, (in_port_t)place.port);
    return name;
}

/* The port is 0 for a socket that has no name yet. */
static struct place place_of(const struct sockaddr_un *name) {
    struct place place = {ANY, 0};
    const char *slash = strrchr(name->sun_path, '/');
    if (!slash || slash < name->sun_path + 2) return place;
    place.host = slash[-1] != '/' ? LOCAL4 : slash[-2] != '/' ? LOCAL6 : ANY;
    for (const char *digit = slash + 2; *digit; digit++) place.port = place.port * 10 + *digit - '0';
    return place;
}

static int ask_place(__typeof__(getsockname) *ask, int fd, struct place *place) {
    struct sockaddr_un name = {0};
    int result = ask(fd, (struct sockaddr *)&name, &(socklen_t){sizeof name - 1});
    *place = place_of(&name);
    return result;
}

/* A name outlasts its socket. One of another type is told whether that is still there, and disturbs nothing. */
static int is_stale(const struct sockaddr_un *name) {
    int probe = REAL(socket)(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    int is_refused = REAL(connect)(probe, (const struct sockaddr *)name, sizeof *name) && errno == ECONNREFUSED;
    close(probe);
    return is_refused;
}

static int take(int fd, struct place place) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    for (int attempt = 0; attempt < (place.port ? 1 : 1000); attempt++) {
        struct place tried = {place.host, place.port ?: 32768 + (now.tv_nsec / 1000 + attempt * 7919) % 28000};
        struct sockaddr_un name = name_of(fd, tried, place.host == LOCAL6 || kind_of(fd) == ONLY_IPV6);
        if (is_stale(&name)) unlink(name.sun_path);
        /* The other side may have another uid. */
        if (!REAL(bind)(fd, (struct sockaddr *)&name, sizeof name)) return chmod(name.sun_path, 0777), 0;
        if (errno != EADDRINUSE) break;
    }
    return -1;
}

static int take_any_port(int fd, enum host host) {
    struct place own;
    return ask_place(REAL(getsockname), fd, &own) ?: own.port ? 0 : take(fd, (struct place){host, 0});
}

/* Gives `fd` a port of its own, and finds the name behind `address`. */
static int aim(int fd, const struct sockaddr *address, socklen_t size, struct sockaddr_un *name) {
    struct place place;
    if (!read_address(address, size, &place)) return fail(ENETUNREACH);
    if (place.host == ANY) place.host = address->sa_family == AF_INET6 ? LOCAL6 : LOCAL4;
    *name = name_of(fd, place, place.host == LOCAL6);
    if (place.host == LOCAL6 && (access(name->sun_path, F_OK) || is_stale(name))) *name = name_of(fd, place, 0);
    return take_any_port(fd, place.host);
}

int socket(int domain, int type, int protocol) {
    int plain = type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (!*folder) find_folder();
    if (!*folder || (domain != AF_INET && domain != AF_INET6) || (plain != SOCK_STREAM && plain != SOCK_DGRAM))
        return REAL(socket)(domain, type, protocol);
    return mark(REAL(socket)(AF_UNIX, type, 0), domain == AF_INET ? IPV4 : DUAL);
}

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
    struct place place;
    if (!kind_of(fd)) return REAL(bind)(fd, address, size);
    return read_address(address.__sockaddr__, size, &place) ? take(fd, place) : fail(EADDRNOTAVAIL);
}

/* A full queue would fail a connection that TCP keeps waiting. */
int listen(int fd, int backlog) {
    return !kind_of(fd) ? REAL(listen)(fd, backlog) : take_any_port(fd, ANY) ?: REAL(listen)(fd, SOMAXCONN);
}

int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
    struct sockaddr_un name;
    if (!kind_of(fd) || address.__sockaddr__->sa_family == AF_UNSPEC) return REAL(connect)(fd, address, size);
    if (aim(fd, address.__sockaddr__, size, &name)) return -1;
    return !REAL(connect)(fd, (struct sockaddr *)&name, sizeof name) ? 0 : fail(errno == ENOENT ? ECONNREFUSED : errno);
}

int getpeername(int fd, __SOCKADDR_ARG address, socklen_t *size) {
    struct place peer, own;
    if (!kind_of(fd)) return REAL(getpeername)(fd, address, size);
    if (ask_place(REAL(getpeername), fd, &peer) || ask_place(REAL(getsockname), fd, &own)) return -1;
    if (peer.host == ANY) peer.host = own.host == LOCAL6 ? LOCAL6 : LOCAL4;
    return write_address(fd, peer, address.__sockaddr__, size), 0;
}

int getsockname(int fd, __SOCKADDR_ARG address, socklen_t *size) {
    struct place own, peer;
    if (!kind_of(fd)) return REAL(getsockname)(fd, address, size);
    if (ask_place(REAL(getsockname), fd, &own)) return -1;
    if (own.host == ANY && !ask_place(REAL(getpeername), fd, &peer)) own.host = peer.host == LOCAL6 ? LOCAL6 : LOCAL4;
    return write_address(fd, own, address.__sockaddr__, size), 0;
}

int accept4(int fd, __SOCKADDR_ARG address, socklen_t *size, int flags) {
    if (!kind_of(fd)) return REAL(accept4)(fd, address, size, flags);
    int client = mark(REAL(accept4)(fd, NULL, NULL, flags), kind_of(fd));
    if (client >= 0) getpeername(client, address, size);
    return client;
}

int accept(int fd, __SOCKADDR_ARG address, socklen_t *size) { return accept4(fd, address, size, 0); }

/* The options of IP and TCP are accepted, and have no effect. */
int setsockopt(int fd, int level, int name, const void *value, socklen_t size) {
    if ((level == SOL_SOCKET && name != SO_REUSEPORT && name != SO_PRIORITY) || !kind_of(fd))
        return REAL(setsockopt)(fd, level, name, value, size);
    if (level == IPPROTO_IPV6 && name == IPV6_V6ONLY && kind_of(fd) != IPV4) mark(fd, *(const int *)value ? ONLY_IPV6 : DUAL);
    return 0;
}

int getsockopt(int fd, int level, int name, void *value, socklen_t *size) {
    if ((level == SOL_SOCKET && name != SO_DOMAIN) || !kind_of(fd)) return REAL(getsockopt)(fd, level, name, value, size);
    memset(value, 0, *size);
    if (*size < sizeof(int)) return 0;
    if (level == SOL_SOCKET) *(int *)value = kind_of(fd) == IPV4 ? AF_INET : AF_INET6;
    if (level == IPPROTO_IPV6 && name == IPV6_V6ONLY) *(int *)value = kind_of(fd) == ONLY_IPV6;
    if (level == IPPROTO_IP && name == IP_OPTIONS) *size = 0;
    return 0;
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags) {
    struct sockaddr_un name;
    struct msghdr plain = {NULL, 0, message->msg_iov, message->msg_iovlen};
    if (!kind_of(fd)) return REAL(sendmsg)(fd, message, flags);
    if (!message->msg_name || option(fd, SO_TYPE) == SOCK_STREAM) return REAL(sendmsg)(fd, &plain, flags);
    if (aim(fd, message->msg_name, message->msg_namelen, &name)) return -1;
    plain.msg_name = &name, plain.msg_namelen = sizeof name;
    ssize_t sent = REAL(sendmsg)(fd, &plain, flags);
    if (sent >= 0 || (errno != ENOENT && errno != ECONNREFUSED && errno != EPERM)) return sent;
    /* A datagram that nobody wants is lost in silence. */
    sent = 0;
    for (size_t part = 0; part < plain.msg_iovlen; part++) sent += plain.msg_iov[part].iov_len;
    return sent;
}

int sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags) {
    if (!count || !kind_of(fd)) return REAL(sendmmsg)(fd, messages, count, flags);
    ssize_t sent = sendmsg(fd, &messages->msg_hdr, flags);
    return sent < 0 ? -1 : (messages->msg_len = sent, 1);
}

ssize_t sendto(int fd, const void *bytes, size_t count, int flags, __CONST_SOCKADDR_ARG address, socklen_t size) {
    if (!address.__sockaddr__ || !kind_of(fd)) return REAL(sendto)(fd, bytes, count, flags, address, size);
    return sendmsg(fd, &(struct msghdr){(void *)address.__sockaddr__, size, &(struct iovec){(void *)bytes, count}, 1}, flags);
}

ssize_t recvmsg(int fd, struct msghdr *message, int flags) {
    struct sockaddr_un name = {0};
    struct msghdr plain = {&name, sizeof name - 1, message->msg_iov, message->msg_iovlen};
    if (!kind_of(fd)) return REAL(recvmsg)(fd, message, flags);
    ssize_t received = REAL(recvmsg)(fd, &plain, flags);
    if (received < 0) return -1;
    struct place sender = place_of(&name);
    if (sender.host == ANY) sender.host = kind_of(fd) == ONLY_IPV6 ? LOCAL6 : LOCAL4;
    write_address(fd, sender, message->msg_name, &message->msg_namelen);
    message->msg_flags = plain.msg_flags, message->msg_controllen = 0;
    return received;
}

ssize_t recvfrom(int fd, void *bytes, size_t count, int flags, __SOCKADDR_ARG address, socklen_t *size) {
    if (!address.__sockaddr__ || !kind_of(fd)) return REAL(recvfrom)(fd, bytes, count, flags, address, size);
    struct msghdr message = {address.__sockaddr__, *size, &(struct iovec){bytes, count}, 1};
    ssize_t received = recvmsg(fd, &message, flags);
    return *size = message.msg_namelen, received;
}

/* What a fortified program calls instead. */
ssize_t __recvfrom_chk(int fd, void *bytes, size_t count, size_t room, int flags, __SOCKADDR_ARG address, socklen_t *size) {
    if (count > room) abort();
    return recvfrom(fd, bytes, count, flags, address, size);
}
