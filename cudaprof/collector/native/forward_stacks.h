// Remembers where each of autograd's recent nodes was made, so that backward work can go to its forward line.
#pragma once
#include <atomic>

#include "fixed_map.h"

namespace cudaprof {

// A thread numbers its nodes in order, so each overwrites one that is long gone. Any thread may read or write.
class ForwardStacks {
 public:
  // Several operators may begin with one number. The last of them is the one that makes the node.
  void put(uint64_t thread, int64_t number, uint64_t stack) {
    if (!slots_) throw std::bad_alloc();
    Slot& slot = slot_of(thread, number);
    slot.stack.store(stack, std::memory_order_relaxed);
    slot.proof.store(mix(mix(thread, number), stack), std::memory_order_relaxed);
  }

  // Returns 0 if the node is not known.
  uint64_t find(uint64_t thread, int64_t number) {
    // An operator may make a few nodes, as one that changes a view does. It began with the number of the first.
    constexpr int64_t MOST_NODES_OF_OPERATOR = 4;
    for (int64_t first = number; slots_ && first > number - MOST_NODES_OF_OPERATOR; first--) {
      Slot& slot = slot_of(thread, first);
      uint64_t stack = slot.stack.load(std::memory_order_relaxed);
      if (slot.proof.load(std::memory_order_relaxed) == mix(mix(thread, first), stack)) return stack;
    }
    return 0;
  }

 private:
  static constexpr size_t SLOTS = 1 << 17;
  struct Slot {
    std::atomic<uint64_t> stack, proof;
  };
  Slot& slot_of(uint64_t thread, int64_t number) { return slots_[(mix(0, thread) + number) % SLOTS]; }

  Slot* const slots_ = static_cast<Slot*>(calloc(SLOTS, sizeof(Slot)));
};

}  // namespace cudaprof
