#include "ranges.h"

namespace cudaprof {
namespace {

// Carries on across a fork, so that closing a range of the parent's closes none of the child's.
std::atomic<uint64_t> last_id{0};

}  // namespace

uint64_t Ranges::open(std::string_view name, std::string_view domain, format::RangeStyle style, uint32_t thread) {
  bool mark = style == format::RangeStyle::Mark;
  if (!mark && !name.empty() && name == settings_.nvtx_range) gate_.enter_range();
  uint64_t id = ++last_id;
  Open range{{now_ns(), 0, id, 0, 0, thread, style}, std::string(name), domain, false};
  std::lock_guard lock(mutex_);
  if (mark) {
    range.record.end_ns = range.record.start_ns;
    write(range);
  } else {
    open_.emplace(id, std::move(range));
  }
  return id;
}

void Ranges::close(uint64_t id) {
  int64_t end_ns = now_ns();
  std::unique_lock lock(mutex_);
  auto node = open_.extract(id);
  if (!node) return;
  Open& range = node.mapped();
  range.record.end_ns = end_ns;
  write(range);
  lock.unlock();
  if (!range.name.empty() && range.name == settings_.nvtx_range) gate_.leave_range();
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
