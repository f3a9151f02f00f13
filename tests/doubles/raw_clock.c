// Preloaded, it gives the real CUPTI the clock that it uses under WSL, and leaves everyone else's alone.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec* time) {
  Dl_info caller;
  if (clock == CLOCK_REALTIME && dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libcupti"))
    clock = CLOCK_MONOTONIC_RAW;
  return syscall(SYS_clock_gettime, clock, time);
}
