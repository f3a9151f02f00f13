// Changes the collector's table of live blocks at random, and prints how often it then differed from a std::map.
#include "live_blocks.h"

#include <cstdio>
#include <map>
#include <random>

using namespace cudaprof;
using Blocks = std::map<std::pair<uint64_t, format::MemoryKind>, int64_t>;

int main() {
  std::mt19937_64 random(1);
  int looks = 0, differences = 0;
  // With 120 addresses the first table is as crowded as it gets, and with more it grows.
  for (uint64_t address_count : {120, 2000}) {
    LiveBlocks table;
    Blocks expected;
    for (int change = 1; change <= 50'000; change++) {
      format::Memory block{};
      block.address = random() % address_count * 512;
      block.kind = format::MemoryKind(random() % 2);
      block.bytes = change;
      if (random() % 2) {
        table.add(block);
        expected[{block.address, block.kind}] = block.bytes;
      } else {
        table.remove(block.address, block.kind);
        expected.erase({block.address, block.kind});
      }
      if (change % 1000) continue;
      Blocks held;
      table.for_each([&](const format::Memory& live) { held[{live.address, live.kind}] += live.bytes; });
      looks++;
      differences += held != expected;
    }
  }
  printf("%d of %d\n", differences, looks);
}
