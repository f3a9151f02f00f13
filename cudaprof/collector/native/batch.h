// Records on their way to the spool. Each producer fills its own batch, so none waits for the disk.
#pragma once
#include <array>
#include <string>
#include <string_view>

#include "spool_format.h"

namespace cudaprof {

template <typename Record>
std::string_view bytes_of(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

class Batch {
 public:
  template <typename Record>
  void add(format::Kind kind, const Record& record) {
    records_[size_t(kind)].append(bytes_of(record));
  }

  void add_text(format::Kind kind, uint64_t id, std::string_view text) {
    add(kind, format::Text{id, uint32_t(text.size())});
    records_[size_t(kind)].append(text);
  }

  size_t kernel_count() const { return records_[size_t(format::Kind::Kernel)].size() / sizeof(format::Kernel); }

  // Returns the records as a file holds them. The batch is left empty, with its capacity.
  std::string take_chunks() {
    std::string chunks;
    for (size_t kind = 0; kind < records_.size(); kind++) {
      std::string& records = records_[kind];
      if (records.empty()) continue;
      chunks.append(bytes_of(format::Chunk{format::Kind(kind), uint32_t(records.size())}));
      chunks.append(records);
      records.clear();
    }
    return chunks;
  }

 private:
  std::array<std::string, size_t(format::Kind::COUNT)> records_;
};

}  // namespace cudaprof
