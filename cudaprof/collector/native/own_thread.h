#pragma once
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace cudaprof {

// The calling thread's id, without a system call each time. A forked child would get its parent's.
inline uint32_t own_thread() {
  thread_local uint32_t id = syscall(SYS_gettid);
  return id;
}

}  // namespace cudaprof
