// What the preloaded library and the collector share. The collector fills it in once it is loaded.
#pragma once
#include <signal.h>

struct cudaprof_hooks {
  // Writes out the recording. `last` is 0 before an exec, which may fail and return.
  void (*finish)(int last);
  // Stands in for the default action of the signals in `watched`.
  struct sigaction stand_in;
  sigset_t watched;
};
