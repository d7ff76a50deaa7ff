/* Preloaded, it gives the paths that match LIMITED_PATHS the limits that LIMITED_DISK names:
   "mmap" (no shared mapping), "sync" (no folder can be synced) and "locks" (no byte-range locks). */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int lacks(const char *feature, int file, int error) {
    char link[32], path[4096] = "", *limits = getenv("LIMITED_DISK"), *paths = getenv("LIMITED_PATHS");
    if (!limits || !paths || !strstr(limits, feature)) return 0;
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0 || fnmatch(paths, path, 0)) return 0;
    errno = error;
    return 1;
}

static int is_folder(int file) {
    struct stat found;
    return !fstat(file, &found) && S_ISDIR(found.st_mode);
}

#define REAL(name)                 \
    static __typeof__(name) *real; \
    if (!real) real = dlsym(RTLD_NEXT, #name)

#define MAP(name)                                                                          \
    void *name(void *at, size_t size, int access, int flags, int file, off_t offset) {     \
        REAL(name);                                                                        \
        if (file >= 0 && flags & MAP_SHARED && lacks("mmap", file, ENODEV)) return MAP_FAILED; \
        return real(at, size, access, flags, file, offset);                                \
    }

#define SYNC(name)                                                               \
    int name(int file) {                                                         \
        REAL(name);                                                              \
        return is_folder(file) && lacks("sync", file, EINVAL) ? -1 : real(file); \
    }

#define CONTROL(name)                                                                        \
    int name(int file, int command, ...) {                                                   \
        REAL(name);                                                                          \
        va_list rest;                                                                        \
        va_start(rest, command);                                                             \
        void *argument = va_arg(rest, void *);                                               \
        va_end(rest);                                                                        \
        int locking = command == F_SETLK || command == F_SETLKW || command == F_GETLK;       \
        return locking && lacks("locks", file, ENOLCK) ? -1 : real(file, command, argument); \
    }

MAP(mmap)
MAP(mmap64)
SYNC(fsync)
SYNC(fdatasync)
CONTROL(fcntl)
CONTROL(fcntl64)
