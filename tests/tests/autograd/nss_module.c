/* A name service module that knows no host. Like sss, it has thread-local data, which a static glibc crashes on. */
#include <errno.h>
#include <netdb.h>
#include <nss.h>

static __thread int calls;

enum nss_status _nss_testhost_gethostbyname4_r(const char *name, struct gaih_addrtuple **found, char *buffer, size_t size,
                                          int *error, int *host_error, int32_t *ttl) {
    calls++;
    *error = ENOENT;
    *host_error = HOST_NOT_FOUND;
    return NSS_STATUS_NOTFOUND;
}
