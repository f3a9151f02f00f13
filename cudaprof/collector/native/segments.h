// The files that take the events of a process which stands by. A snapshot has one such segment. The flight recorder
// has a ring of them, and drops the oldest.
#pragma once
#include <atomic>
#include <deque>
#include <mutex>

#include "output_file.h"

namespace cudaprof {

class Segments {
 public:
  // Each file is named `stem`.START_NS.events. Together they never hold more than `most_bytes`.
  Segments(std::string stem, uint64_t most_bytes) : stem_(std::move(stem)), most_bytes_(most_bytes) {}

  // Events go to a new segment from now on.
  void begin(int64_t start_ns);
  // Drops the chunks unless a segment is open. A failure closes the segment.
  void append(std::string_view chunks);
  // Keeps the segment that holds this time, and one more, which may have names that the next one uses.
  void drop_older_than(int64_t time_ns);
  void close();
  // Closes, removes all the files, and forgets any error.
  void remove_all();
  // For a forked child, in which another thread may have left the mutex locked.
  void abandon();

  bool is_open() const { return is_open_; }
  // Why writing has stopped, or 0.
  int error() const { return error_; }
  uint64_t newest_bytes();

 private:
  struct Segment {
    int64_t start_ns;
    uint64_t bytes;
  };
  std::string path_of(int64_t start_ns) const { return stem_ + "." + std::to_string(start_ns) + ".events"; }
  void drop_oldest();

  const std::string stem_;
  const uint64_t most_bytes_;
  std::mutex mutex_;
  OutputFile file_;
  std::deque<Segment> segments_;
  uint64_t total_bytes_ = 0;
  std::atomic<bool> is_open_{false};
  std::atomic<int> error_{0};
};

}  // namespace cudaprof
