// The blocks of memory that exist now. A sleeping collector keeps this up to date for every tensor, so it is one flat
// table: a change allocates nothing, and mostly touches one line of the CPU's cache.
#pragma once
#include <utility>
#include <vector>

#include "fixed_map.h"
#include "spool_format.h"

namespace cudaprof {

class LiveBlocks {
 public:
  void add(const format::Memory& block) {
    if (2 * count_ >= slots_.size()) grow();
    format::Memory& slot = slots_[place_of(block.address, block.kind)];
    if (is_empty(slot)) count_++;
    slot = block;
  }

  void remove(uint64_t address, format::MemoryKind kind) {
    size_t hole = place_of(address, kind);
    if (is_empty(slots_[hole])) return;
    count_--;
    // A search stops at an empty slot. So blocks that were pushed past the hole move back into it.
    for (size_t place = next(hole); !is_empty(slots_[place]); place = next(place)) {
      size_t home = home_of(slots_[place].address);
      if (distance(home, place) < distance(hole, place)) continue;
      slots_[hole] = slots_[place];
      hole = place;
    }
    slots_[hole].bytes = 0;
  }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (const format::Memory& slot : slots_)
      if (!is_empty(slot)) visit(slot);
  }

 private:
  static bool is_empty(const format::Memory& slot) { return slot.bytes == 0; }
  size_t wrapped(size_t place) const { return place & (slots_.size() - 1); }
  size_t next(size_t place) const { return wrapped(place + 1); }
  size_t distance(size_t from, size_t to) const { return wrapped(to - from); }
  size_t home_of(uint64_t address) const { return wrapped(mix(0, address)); }

  // Returns the block's slot, or the empty one that it would get. The first tensor of a segment has its address.
  size_t place_of(uint64_t address, format::MemoryKind kind) const {
    size_t place = home_of(address);
    while (!is_empty(slots_[place]) && (slots_[place].address != address || slots_[place].kind != kind))
      place = next(place);
    return place;
  }

  void grow() {
    std::vector<format::Memory> blocks = std::exchange(slots_, std::vector<format::Memory>(2 * slots_.size()));
    for (const format::Memory& block : blocks)
      if (!is_empty(block)) slots_[place_of(block.address, block.kind)] = block;
  }

  // Their number is a power of two, and at most half are in use.
  std::vector<format::Memory> slots_ = std::vector<format::Memory>(256);
  size_t count_ = 0;
};

}  // namespace cudaprof
