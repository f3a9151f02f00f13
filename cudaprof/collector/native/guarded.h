// The border between the collector and code that calls it.
#pragma once
#include <atomic>
#include <cerrno>

namespace cudaprof {

// Set when work was cut short, in practice by a failed allocation. The spool is then not declared whole.
inline std::atomic<bool> work_was_lost{false};

// Lets neither an exception nor a changed errno reach the program.
template <typename Work>
void guarded(Work work) noexcept {
  int saved = errno;
  try {
    work();
  } catch (...) {
    work_was_lost = true;
  }
  errno = saved;
}

}  // namespace cudaprof
