// Remembers where each of autograd's recent nodes was made, so that backward work can go to its forward line.
#pragma once
#include <array>
#include <atomic>

#include "fixed_map.h"

namespace cudaprof {

// A thread numbers its nodes in order, so each overwrites one that is long gone. Any thread may read or write.
class ForwardStacks {
 public:
  void put(uint64_t thread, int64_t number, uint64_t stack) {
    if (!slots_) throw std::bad_alloc();
    Slot& slot = slot_of(thread, number);
    slot.stack.store(stack, std::memory_order_relaxed);
    slot.proof.store(mix(mix(thread, number), stack), std::memory_order_relaxed);
  }

  // Returns 0 if the node is not known.
  uint64_t find(uint64_t thread, int64_t number) {
    if (!slots_) return 0;
    Slot& slot = slot_of(thread, number);
    uint64_t stack = slot.stack.load(std::memory_order_relaxed);
    return slot.proof.load(std::memory_order_relaxed) == mix(mix(thread, number), stack) ? stack : 0;
  }

  // The Python state of each thread that has made nodes lately. Such a thread waits in `backward()` while they run.
  std::atomic<uintptr_t>& python_state(uint64_t thread) { return python_states_[thread % python_states_.size()]; }

 private:
  static constexpr size_t SLOTS = 1 << 17;
  struct Slot {
    std::atomic<uint64_t> stack, proof;
  };
  Slot& slot_of(uint64_t thread, int64_t number) { return slots_[(mix(0, thread) + number) % SLOTS]; }

  std::array<std::atomic<uintptr_t>, 1024> python_states_{};
  Slot* const slots_ = static_cast<Slot*>(calloc(SLOTS, sizeof(Slot)));
};

}  // namespace cudaprof
