#include "stack_log.h"

namespace cudaprof {
namespace {

Frame make_frame(format::NodeKind kind, uint64_t name, uint64_t detail, uint64_t place) {
  return {mix(mix(name, detail), mix(place, uint64_t(kind))), name, detail, place, kind};
}

}  // namespace

bool StackLog::first_sight(uint64_t id) {
  constexpr size_t NEIGHBOURS = 8;
  Slot& recent = recent_[id % recent_.size()];
  if (recent.load(std::memory_order_relaxed) == id) return false;
  recent.store(id, std::memory_order_relaxed);

  if (!seen_) throw std::bad_alloc();
  Slot* chosen = &seen_[(id + (id >> 32) % NEIGHBOURS) % REMEMBERED_IDS];
  for (size_t step = 0; step < NEIGHBOURS; step++) {
    Slot& slot = seen_[(id + step) % REMEMBERED_IDS];
    uint64_t held = slot.load(std::memory_order_relaxed);
    if (held == id) return false;
    if (held != 0) continue;
    chosen = &slot;
    break;
  }
  chosen->store(id, std::memory_order_relaxed);
  return true;
}

uint64_t StackLog::name(std::string_view text) {
  if (text.empty()) return 0;
  uint64_t id = hash(text);
  if (first_sight(id)) {
    std::lock_guard lock(mutex_);
    lasting_.add_text(format::Kind::Name, id, text);
  }
  return id;
}

uint64_t StackLog::event_name(std::string_view text) {
  std::lock_guard lock(mutex_);
  return spool_.name(filling_, text);
}

Frame StackLog::frame(format::NodeKind kind, std::string_view name_text, std::string_view detail, uint64_t place) {
  return make_frame(kind, name(name_text), name(detail), place);
}

void StackLog::add_node(uint64_t id, uint64_t parent, const Frame& frame) {
  add_lasting(format::Kind::Node, format::Node{id, parent, frame.name, frame.detail, frame.place, frame.kind});
}

uint64_t StackLog::stack(uint64_t parent, const Frame& frame) {
  uint64_t id = mix(parent, frame.id);
  if (first_sight(id)) add_node(id, parent, frame);
  return id;
}

uint64_t StackLog::stack(uint64_t parent, format::NodeKind kind, std::string_view name) {
  // The name need not be looked up if the node is known.
  uint64_t id = mix(parent, make_frame(kind, hash(name), 0, 0).id);
  if (first_sight(id)) add_node(id, parent, frame(kind, name));
  return id;
}

uint64_t StackLog::stack(uint64_t parent, const std::vector<Frame>& frames) {
  uint64_t innermost = parent;
  for (const Frame& frame : frames) innermost = mix(innermost, frame.id);
  // Whoever wrote a node has written those above it, so one look suffices for a stack that is known.
  if (frames.empty() || !first_sight(innermost)) return innermost;
  for (size_t at = 0; at + 1 < frames.size(); at++) parent = stack(parent, frames[at]);
  add_node(innermost, parent, frames.back());
  return innermost;
}

void StackLog::flush() {
  std::lock_guard writing_lock(writing_mutex_);
  {
    std::lock_guard lock(mutex_);
    std::swap(filling_, writing_);
  }
  write_lasting();
  spool_.append(writing_);
}

void StackLog::flush_lasting() {
  if (lasting_written_ == lasting_added_) return;
  std::lock_guard writing_lock(writing_mutex_);
  write_lasting();
}

void StackLog::write_lasting() {
  Batch lasting;
  uint64_t added = 0;
  {
    std::lock_guard lock(mutex_);
    std::swap(lasting_, lasting);
    added = lasting_added_;
  }
  spool_.append_lasting(lasting);
  lasting_written_ = added;
}

}  // namespace cudaprof
