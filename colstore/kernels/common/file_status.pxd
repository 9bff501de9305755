from libc.stdint cimport int64_t

# glibc 2.33 gave fstat a new symbol version, so a wheel that calls it loads on no older system.
cdef extern from *:
    """
    #include <fcntl.h>
    #include <sys/stat.h>
    #ifdef __APPLE__
    #define st_mtim st_mtimespec
    #endif

    static int is_as_listed(int descriptor, int64_t size, int64_t modified) {
    #ifdef STATX_BASIC_STATS
        struct statx s;
        return statx(descriptor, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &s) == 0
            && S_ISREG(s.stx_mode) && (int64_t)s.stx_size == size
            && s.stx_mtime.tv_sec * 1000000000 + s.stx_mtime.tv_nsec == modified;
    #else
        struct stat s;
        return fstat(descriptor, &s) == 0 && S_ISREG(s.st_mode) && s.st_size == size
            && s.st_mtim.tv_sec * 1000000000 + s.st_mtim.tv_nsec == modified;
    #endif
    }
    """
    bint is_as_listed(int descriptor, int64_t size, int64_t modified) noexcept nogil
