/* Fails call number `fail_at` on `failing_paths`. With `fail_every` N, every Nth later one fails too. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

char failing_paths[256] = "*/faulty*";
/* With `spare_reads` the disk is full: files can still be opened, read and removed. */
long fail_at = -1, fail_every = 0, spare_reads = 0, calls_seen = 0;

static int fails_on_path(const char *path) {
    if (fail_at < 0 || fnmatch(failing_paths, path, FNM_EXTMATCH)) return 0;
    long call = __sync_fetch_and_add(&calls_seen, 1);
    if (call != fail_at && !(fail_every && call > fail_at && call % fail_every == 0)) return 0;
    errno = call % 2 && !spare_reads ? EIO : ENOSPC;
    return 1;
}

static int fails_on_file(int file) {
    char link[32], path[4096] = "";
    if (fail_at < 0) return 0;
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && fails_on_path(path);
}

#define WRAP(type, name, parameters, arguments, fails)        \
    type name parameters {                                    \
        static type(*real) parameters;                        \
        if (!real) real = dlsym(RTLD_NEXT, #name);            \
        return fails ? -1 : real arguments;                   \
    }

WRAP(int, open, (const char *p, int flags, int mode), (p, flags, mode), !spare_reads && fails_on_path(p))
WRAP(int, open64, (const char *p, int flags, int mode), (p, flags, mode), !spare_reads && fails_on_path(p))
WRAP(int, mkdir, (const char *p, unsigned mode), (p, mode), fails_on_path(p))
WRAP(int, unlink, (const char *p), (p), !spare_reads && fails_on_path(p))
WRAP(int, rename, (const char *p, const char *to), (p, to), fails_on_path(p))
WRAP(ssize_t, read, (int f, void *b, size_t n), (f, b, n), !spare_reads && fails_on_file(f))
WRAP(ssize_t, write, (int f, const void *b, size_t n), (f, b, n), fails_on_file(f))
WRAP(ssize_t, pread64, (int f, void *b, size_t n, off64_t at), (f, b, n, at), !spare_reads && fails_on_file(f))
WRAP(ssize_t, pwrite64, (int f, const void *b, size_t n, off64_t at), (f, b, n, at), fails_on_file(f))
WRAP(int, ftruncate64, (int f, off64_t n), (f, n), fails_on_file(f))
WRAP(int, fsync, (int f), (f), fails_on_file(f))
WRAP(int, fdatasync, (int f), (f), fails_on_file(f))
