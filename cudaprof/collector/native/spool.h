// Appends records to this process's spool file.
//
// Records are either events, which belong to their moment, or lasting: notes, devices and stacks, which later events
// need too. A process that stands by writes only the lasting ones to its spool, and events to `Segments`.
#pragma once
#include <atomic>
#include <mutex>
#include <optional>

#include "batch.h"
#include "clock.h"
#include "segments.h"
#include "settings.h"

namespace cudaprof {

// Never 0, which stands for "no name".
uint64_t hash(std::string_view bytes);

// The id of a name for a lasting record. The name is added to the batch.
uint64_t lasting_name(Batch& batch, std::string_view text);

class Spool {
 public:
  explicit Spool(const Settings& settings);

  // Both write the batch and leave it empty, with its capacity.
  void append(Batch& events);
  void append_lasting(Batch& batch);

  // Writes a chunk of zeros, and returns its content as memory. Returns null if that cannot be done.
  void* map_chunk(format::Kind kind, uint32_t bytes);

  void note(std::string_view key, std::string_view value);
  // A note that is an event.
  void note_now(std::string_view key, std::string_view value);
  // Programs may set their rank themselves, so this is repeated. The last value of a variable counts.
  void note_launcher();
  void note_clock_offset(int64_t offset_ns);

  // The id of a name for an event. The name is added to the batch unless it is known to be written.
  uint64_t name(Batch& batch, std::string_view text);
  bool first_sight(uint64_t id);

  // These two are for a process that stands by. A new segment gets its names anew.
  Segments& segments() { return *segments_; }
  void begin_segment(int64_t start_ns);
  bool takes_events() const { return !segments_ || segments_->is_open(); }

  // Declares the file whole as it stands. With `seal`, nothing more is written.
  void mark_finished(bool seal);
  bool stopped() const { return stopped_; }
  uint64_t kernels() const { return kernels_; }
  int64_t start_ns() const { return header_.start_ns; }
  // The spool's path without its suffix.
  const std::string& stem() const { return stem_; }

  // For a forked child, whose copy of the descriptor would keep the parent's lock alive.
  void abandon();

 private:
  void write(std::string_view chunks, size_t kernel_count);
  void write_header();

  std::mutex mutex_;
  std::string stem_;
  OutputFile file_;
  std::optional<Segments> segments_;
  // A job that runs for days outlives a full disk, so its lasting records wait here until there is room.
  std::string unwritten_;
  format::Header header_;
  std::atomic<bool> stopped_{false};
  std::atomic<uint64_t> kernels_{0};
  // A fixed cache rather than a set keeps memory flat; a forgotten name is merely written again.
  std::array<std::atomic<uint64_t>, 1 << 14> seen_{};
};

}  // namespace cudaprof
