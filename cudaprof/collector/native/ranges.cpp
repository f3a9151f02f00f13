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

void Ranges::close(uint64_t id, std::optional<std::string> name) {
  int64_t end_ns = now_ns();
  std::unique_lock lock(mutex_);
  auto node = open_.extract(id);
  if (!node) return;
  Open& range = node.mapped();
  range.record.end_ns = end_ns;
  if (name) range.name = std::move(*name);
  write(range);
  lock.unlock();
  if (range.holds_gate) gate_.leave_range();
}

void Ranges::note_launch(const NcclLaunch& launch, uint32_t thread) {
  // A graph may be replayed within the selection, wherever it was captured.
  if (!launch.capture && !gate_.covers(launch.start_ns)) return;
  int64_t end_ns = now_ns();
  std::lock_guard lock(mutex_);
  Batch& batch = launch.capture ? lasting_ : filling_;
  for (const auto& [function, arguments] : launch.operations) {
    uint64_t name = launch.capture ? lasting_name(batch, function) : spool_.name(batch, function);
    batch.add(format::Kind::NcclOperation,
              format::NcclOperation{launch.start_ns, end_ns, launch.capture, name, arguments.communicator.value_or(0),
                                    *arguments.bytes, int32_t(arguments.peer.value_or(-1)), thread});
  }
}

void Ranges::note_communicator(const NcclArguments& arguments) {
  if (!arguments.communicator || !arguments.ranks) return;
  std::lock_guard lock(mutex_);
  lasting_.add(format::Kind::NcclCommunicator,
               format::NcclCommunicator{*arguments.communicator, int32_t(*arguments.ranks),
                                        int32_t(arguments.rank.value_or(-1))});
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

void Ranges::restate() {
  std::lock_guard lock(mutex_);
  for (auto& [id, range] : open_) range.written = false;
}

void Ranges::flush() {
  Batch lasting;
  {
    std::lock_guard lock(mutex_);
    for (auto& [id, range] : open_)
      if (!range.written) write(range);
    std::swap(filling_, writing_);
    std::swap(lasting_, lasting);
  }
  spool_.append_lasting(lasting);
  spool_.append(writing_);
}

}  // namespace cudaprof
