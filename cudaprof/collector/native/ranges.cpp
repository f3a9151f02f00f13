#include "ranges.h"

namespace cudaprof {
namespace {

// Carries on across a fork, so that closing a range of the parent's closes none of the child's.
std::atomic<uint64_t> last_id{0};

}  // namespace

uint64_t Ranges::open(std::string_view name, std::string_view domain, format::RangeStyle style, uint32_t thread) {
  bool mark = style == format::RangeStyle::Mark;
  bool holds_gate = !mark && !name.empty() && name == settings_.nvtx_range;
  if (holds_gate) gate_.enter_range();
  uint64_t id = ++last_id;
  Open range{{now_ns(), 0, id, 0, 0, thread, style}, std::string(name), domain, holds_gate, false};
  std::lock_guard lock(mutex_);
  if (mark) {
    range.record.end_ns = range.record.start_ns;
    write(range);
  } else {
    open_.emplace(id, std::move(range));
  }
  return id;
}

void Ranges::close(uint64_t id, std::optional<std::string> name, std::optional<uint64_t> communicator) {
  int64_t end_ns = now_ns();
  std::unique_lock lock(mutex_);
  auto node = open_.extract(id);
  if (!node) return;
  Open& range = node.mapped();
  range.record.end_ns = end_ns;
  if (name) range.name = std::move(*name);
  write(range);
  if (communicator && range.written)
    filling_.add(format::Kind::Collective,
                 format::Collective{range.record.start_ns, end_ns, *communicator, range.record.thread});
  lock.unlock();
  if (range.holds_gate) gate_.leave_range();
}

void Ranges::note_deferred_events() {
  if (!met_deferred_events_.exchange(true)) spool_.note("deferred_nvtx", "");
}

void Ranges::write(Open& range) {
  if (!gate_.covers(range.record.start_ns)) return;
  range.record.name = spool_.name(filling_, range.name);
  range.record.domain = range.domain.empty() ? 0 : spool_.name(filling_, range.domain);
  filling_.add(format::Kind::Range, range.record);
  range.written = true;
}

void Ranges::flush() {
  {
    std::lock_guard lock(mutex_);
    for (auto& [id, range] : open_)
      if (!range.written) write(range);
    std::swap(filling_, writing_);
  }
  spool_.append(writing_);
}

}  // namespace cudaprof
