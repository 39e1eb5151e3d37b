/* Calls compiled programs on their inputs, and writes a record for each call. */
#include <fenv.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

typedef uint8_t i8;
typedef uint16_t i16;
typedef uint32_t i32;
typedef uint64_t i64;
typedef float f32;
typedef double f64;
typedef void *ptr;

#ifdef __aarch64__
struct singles { f32 first, second; };
#else
struct singles { f32 first; _Alignas(8) f32 second; };
#endif

struct input { char data[DATA_BYTES]; i64 args[64]; };

static struct { i64 signal, results[2]; char data[DATA_BYTES]; } record;
static sigjmp_buf stopped;

#define KEEP(at, value) memcpy(&record.results[at], &(value), sizeof(value))
#define KEEP_ONE(call) __auto_type result = call; KEEP(0, result)
#define KEEP_TWO(call) __auto_type pair = call; KEEP(0, pair.first); KEEP(1, pair.second)
#define RUN(n) run(call##n, inputs##n, sizeof inputs##n / sizeof *inputs##n)
#define WIPE wipe(0, 1, 2, 3, 4, 5, 6, 7, 0., 1., 2., 3., 4., 5., 6., 7.)

static void wipe(i64 first, ...) {}

static void stop(int signal) { siglongjmp(stopped, signal); }

static void prepare(void) {
  static char stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
  int signals[] = {SIGILL, SIGFPE, SIGSEGV, SIGBUS, SIGTRAP, SIGABRT, SIGVTALRM};
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
    sigaction(signals[i], &(struct sigaction){.sa_handler = stop, .sa_flags = SA_ONSTACK}, 0);
  mmap((void *)(DATA & -4096), 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static void run(void (*call)(const i64 *), const struct input *inputs, size_t count) {
  for (volatile size_t i = 0; i < count; i++) {
    memcpy((void *)DATA, inputs[i].data, DATA_BYTES);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 500000}, 0);
    fesetenv(FE_DFL_ENV);
    if (!(record.signal = sigsetjmp(stopped, 1))) call(inputs[i].args);
    memcpy(record.data, (void *)DATA, DATA_BYTES);
    if (write(1, &record, sizeof record) != sizeof record) _exit(1);
  }
}
