// Reads the calling thread's native stack. Unwinding takes microseconds, so a stack that was seen before is
// recognised instead: by the stack pointer, and by finding the same return addresses in the same places.
#pragma once
#include "memory_readers.h"
#include "stack_log.h"

namespace cudaprof {

// For use by one thread.
class NativeStack {
 public:
  explicit NativeStack(StackLog& log) : log_(log) {}

  // Returns the stack's id.
  uint64_t read();

 private:
  // One step of recognising a stack, from the inside out. Its key stands for all that was found so far.
  struct Step {
    // Where the next return address lies, or 0 at the end.
    Address next_slot;
    uint64_t stack;
  };

  uint64_t unwind(Address stack_pointer);

  StackLog& log_;
  FixedMap<Step, 1 << 14> steps_;
  FixedMap<Frame, 1 << 11> frames_;
};

}  // namespace cudaprof
