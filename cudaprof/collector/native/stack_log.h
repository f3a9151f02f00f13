// Gathers all records about stacks on their way to the spool, and writes each distinct stack once.
#pragma once
#include <vector>

#include "fixed_map.h"
#include "spool.h"

namespace cudaprof {

// A node without its parent. `format::NodeKind` explains the fields.
struct Frame {
  uint64_t id, name, detail, place;
  format::NodeKind kind;
};

class StackLog {
 public:
  explicit StackLog(Spool& spool) : spool_(spool) {}

  uint64_t name(std::string_view text);
  Frame frame(format::NodeKind kind, std::string_view name, std::string_view detail = "", uint64_t place = 0);

  // All three return the stack that is `parent`, or 0 for none, with these frames added. The outermost comes first.
  uint64_t stack(uint64_t parent, const std::vector<Frame>& frames);
  uint64_t stack(uint64_t parent, const Frame& frame);
  uint64_t stack(uint64_t parent, format::NodeKind kind, std::string_view name);

  template <typename Record>
  void add_lasting(format::Kind kind, const Record& record) {
    std::lock_guard lock(mutex_);
    lasting_.add(kind, record);
    lasting_added_++;
  }
  template <typename Record>
  void add_event(format::Kind kind, const Record& record) {
    std::lock_guard lock(mutex_);
    filling_.add(kind, record);
  }
  // A name that only events use, so that it need not last.
  uint64_t event_name(std::string_view text);

  // True at least once for each id, and seldom more often.
  bool first_sight(uint64_t id);
  void flush();
  // Writes the stacks and names that are new. Without any, it takes no time.
  void flush_lasting();

 private:
  // Room for the stacks of a model with a hundred layers. Pages that are never used take no memory.
  static constexpr size_t REMEMBERED_IDS = 1 << 18;
  using Slot = std::atomic<uint64_t>;

  void write_lasting();
  void add_node(uint64_t id, uint64_t parent, const Frame& frame);

  Spool& spool_;
  // The ids of one step fit in here, and so in the CPU's cache.
  std::array<Slot, 1 << 13> recent_{};
  Slot* const seen_ = static_cast<Slot*>(calloc(REMEMBERED_IDS, sizeof(Slot)));
  std::mutex mutex_, writing_mutex_;
  Batch filling_, writing_, lasting_;
  std::atomic<uint64_t> lasting_added_{0}, lasting_written_{0};
};

}  // namespace cudaprof
