// A cache of fixed size, which keeps the collector's memory flat however long the program runs.
#pragma once
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

namespace cudaprof {

// Folds a value into a hash. The result is never 0, which stands for "none".
inline uint64_t mix(uint64_t hash, uint64_t value) {
  __uint128_t product = __uint128_t(hash ^ 0x9e3779b97f4a7c15) * (value ^ 0xd1b54a32d192ed03);
  uint64_t mixed = uint64_t(product) ^ uint64_t(product >> 64);
  return mixed ? mixed : 1;
}

// Keys come from `mix`, and values are plain data. When a key's neighbourhood is full, an older key is forgotten.
template <typename Value, size_t SLOTS>
class FixedMap {
 public:
  FixedMap() {
    if (!slots_) throw std::bad_alloc();
  }

  // The pointer holds until the next `put`.
  const Value* find(uint64_t key) const {
    for (size_t step = 0; step < NEIGHBOURS; step++) {
      const Slot& slot = slots_[(key + step) % SLOTS];
      if (slot.key == key) return &slot.value;
      if (slot.key == 0) break;
    }
    return nullptr;
  }

  const Value& put(uint64_t key, const Value& value) {
    Slot* chosen = &slots_[(key + evictions_++ % NEIGHBOURS) % SLOTS];
    for (size_t step = 0; step < NEIGHBOURS; step++) {
      Slot& slot = slots_[(key + step) % SLOTS];
      if (slot.key != key && slot.key != 0) continue;
      chosen = &slot;
      break;
    }
    *chosen = {key, value};
    return chosen->value;
  }

 private:
  static constexpr size_t NEIGHBOURS = 8;
  struct Slot {
    uint64_t key;
    Value value;
  };
  // With calloc, pages that are never used take no memory.
  std::unique_ptr<Slot[], decltype(&free)> slots_{static_cast<Slot*>(calloc(SLOTS, sizeof(Slot))), free};
  size_t evictions_ = 0;
};

}  // namespace cudaprof
