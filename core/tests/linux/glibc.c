/* glibc SCENE [ARG...]: uses one family of system calls, and aborts if Linux would differ. */
#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define FAILS(call, error) assert((long)(call) == -1 && errno == (error))
enum { PAGE = 4096, RW = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

static int echo(char **words) {
    for (; *words; words++) printf("[%s]", *words);
    for (char **variable = environ; *variable; variable++) printf("{%s}", *variable);
    for (int c; (c = getchar()) != EOF;) putchar(c);
    assert(writev(2, (struct iovec[]){{"to ", 3}, {NULL, 0}, {"stderr", 6}}, 3) == 9);
    return 7;
}

static void memory(void) {
    char *heap = sbrk(0);
    assert(sbrk(3 * PAGE) == heap);
    heap[2 * PAGE] = 1;
    assert(!brk(heap) && !brk(heap + 3 * PAGE) && heap[2 * PAGE] == 0);

    char *pages = mmap(NULL, 3 * PAGE, RW, ANONYMOUS, -1, 0);
    memset(pages, 5, 3 * PAGE);
    FAILS(mmap(pages, PAGE, RW, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
    assert(mmap(pages + 2 * PAGE, 1, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0) == pages + 2 * PAGE);
    assert(pages[2 * PAGE - 1] == 5 && pages[2 * PAGE] == 0);
    FAILS(getrandom(pages + 2 * PAGE, 1, 0), EFAULT);
    FAILS(mremap(pages, 2 * PAGE, 9 * PAGE, 0), ENOMEM);
    char *moved = mremap(pages, 2 * PAGE, 9 * PAGE, MREMAP_MAYMOVE);
    assert(moved != pages && moved[2 * PAGE - 1] == 5 && moved[9 * PAGE - 1] == 0);
    FAILS(mprotect(pages, PAGE, RW), ENOMEM);
    assert(mremap(moved, 9 * PAGE, 2 * PAGE, 0) == moved && mremap(moved, 2 * PAGE, 3 * PAGE, 0) == moved);
    assert(!madvise(moved, PAGE, MADV_DONTNEED) && moved[0] == 0 && moved[PAGE] == 5);
    FAILS(munmap(moved + 1, PAGE), EINVAL);
    FAILS(mmap(NULL, 0, RW, ANONYMOUS, -1, 0), EINVAL);
    FAILS(mmap(NULL, -1ul, RW, ANONYMOUS, -1, 0), ENOMEM);

    /* li a0, N; ret */
    unsigned *code = mmap(NULL, PAGE, RW | PROT_EXEC, ANONYMOUS, -1, 0);
    for (unsigned n = 1; n < 3; n++) {
        code[0] = n << 20 | 0x513, code[1] = 0x8067;
        __builtin___clear_cache(code, code + 2);
        assert(((unsigned (*)(void))code)() == n);
    }
}

/* Mappings fill the address space and then fail, and a freed one is found again. */
static void exhaustion(void) {
    enum { SIZE = 16 * PAGE };
    char *first = mmap(NULL, SIZE, RW, ANONYMOUS, -1, 0);
    long count = 0;
    while (mmap(NULL, SIZE, RW, ANONYMOUS, -1, 0) != MAP_FAILED) count++;
    assert(errno == ENOMEM && count * SIZE > 3000l << 20);
    assert(!munmap(first, SIZE) && mmap(NULL, SIZE, RW, ANONYMOUS, -1, 0) == first);
}

static void surroundings(void) {
    struct timespec before, after;
    assert(!clock_gettime(CLOCK_MONOTONIC, &before) && !usleep(2000));
    assert(!clock_gettime(CLOCK_MONOTONIC, &after));
    assert((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >= 2000000);
    assert(time(NULL) > 1700000000 && clock() > 0);
    struct utsname names;
    assert(!uname(&names) && !strcmp(names.sysname, "Linux") && !strcmp(names.machine, "riscv64"));
    struct rlimit limit;
    assert(!getrlimit(RLIMIT_STACK, &limit) && limit.rlim_cur == 8 << 20);
    assert(getauxval(AT_PAGESZ) == PAGE && getauxval(AT_HWCAP) == 0x112d);
    assert(!isatty(0) && signal(SIGTERM, SIG_IGN) == SIG_DFL && !raise(SIGTERM));
    FAILS(syscall(9999), ENOSYS);
}

static void files(const char *path) {
    int folder = open(path, O_DIRECTORY);
    assert(!mkdirat(folder, "inner", 0755));
    FAILS(mkdir(path, 0755), EEXIST);
    int file = openat(folder, "inner/../old", O_CREAT | O_EXCL | O_RDWR, 0644);
    assert(write(file, "abcdef", 6) == 6 && pwrite(file, "C", 1, 2) == 1 && !ftruncate(file, 5));
    assert(lseek(dup(file), -4, SEEK_END) == 1 && (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDWR);
    char first[2], second[9];
    assert(readv(file, (struct iovec[]){{first, 2}, {second, 9}}, 2) == 4);
    assert(!memcmp(first, "bC", 2) && !memcmp(second, "de", 2));
    assert(!strcmp(mmap(NULL, 5, PROT_READ, MAP_PRIVATE, file, 0), "abCde"));
    assert(dup2(file, 100) == 100 && pread(100, first, 2, 4) == 1 && !close(file));
    FAILS(close(file), EBADF);
    struct stat status;
    assert(!renameat(folder, "old", folder, "new") && !fstatat(folder, "new", &status, 0));
    assert(S_ISREG(status.st_mode) && status.st_size == 5 && status.st_mtime > 1700000000);
    FAILS(faccessat(folder, "old", F_OK, 0), ENOENT);
    FAILS(readlinkat(folder, "new", second, 9), EINVAL);
    struct dirent **entries;
    assert(scandir(path, &entries, NULL, alphasort) == 4);
    assert(!strcmp(entries[2]->d_name, "inner") && entries[2]->d_type == DT_DIR);
    assert(!unlinkat(folder, "inner", AT_REMOVEDIR));
}

static int overflow(volatile char *above) {
    volatile char frame[1000] = {*above};
    return overflow(frame) + frame[1];
}

int main(int argc, char **argv) {
#define SCENE(name) if (!strcmp(argv[1], name))
    struct stat status;
    SCENE("echo") return echo(argv);
    SCENE("memory") memory();
    SCENE("exhaustion") exhaustion();
    SCENE("surroundings") surroundings();
    SCENE("files") files(argv[2]);
    SCENE("abort") abort();
    SCENE("null") return *(volatile int *)(argc - 2l);
    SCENE("overflow") return overflow(argv[0]);
    SCENE("yes") for (;;) puts("y");
    /* These exit with the call's errno. */
    SCENE("read") return open(argv[2], O_RDONLY) < 0 ? errno : 0;
    SCENE("write") return open(argv[2], O_WRONLY | O_CREAT, 0644) < 0 ? errno : 0;
    SCENE("truncate") return open(argv[2], O_RDONLY | O_TRUNC) < 0 ? errno : 0;
    SCENE("stat") return stat(argv[2], &status) ? errno : 0;
    SCENE("remove") return remove(argv[2]) ? errno : 0;
    SCENE("rename") return rename(argv[2], argv[3]) ? errno : 0;
    return 0;
}
