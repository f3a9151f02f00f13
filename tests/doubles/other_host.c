// Preloaded, it gives a process another host's name, and a clock that is 300 ms ahead.
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int gethostname(char* name, size_t size) { return snprintf(name, size, "other"), 0; }

int clock_gettime(clockid_t clock, struct timespec* time) {
  int failed = syscall(SYS_clock_gettime, clock, time);
  if (!failed && clock == CLOCK_REALTIME && (time->tv_nsec += 300000000) >= 1000000000)
    time->tv_nsec -= 1000000000, time->tv_sec++;
  return failed;
}
