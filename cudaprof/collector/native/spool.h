// Appends records to this process's spool file.
#pragma once
#include <sys/types.h>

#include <array>
#include <atomic>
#include <mutex>
#include <string>
#include <string_view>

#include "clock.h"
#include "spool_format.h"

namespace cudaprof {

// Never 0, which stands for "no name".
uint64_t hash(std::string_view bytes);

// Records on their way to the spool. Each producer fills its own, so none waits for the disk.
class Batch {
 public:
  template <typename Record>
  void add(format::Kind kind, const Record& record) {
    chunks_[size_t(kind)].append(reinterpret_cast<const char*>(&record), sizeof record);
  }
  void add_text(format::Kind kind, uint64_t id, std::string_view text);

 private:
  friend class Spool;
  std::array<std::string, size_t(format::Kind::COUNT)> chunks_;
};

class Spool {
 public:
  explicit Spool(const std::string& folder);

  // Writes the batch and leaves it empty, with its capacity.
  void append(Batch& batch);
  void note(std::string_view key, std::string_view value);
  // Programs may set their rank themselves, so this is repeated. The last value of a variable counts.
  void note_launcher();
  void note_clock_offset(int64_t offset_ns);

  // The id of a name, which is added to the batch unless the spool is known to have it.
  uint64_t name(Batch& batch, std::string_view text);
  bool first_sight(uint64_t id);

  // Declares the file whole as it stands. With `seal`, nothing more is written.
  void mark_finished(bool seal);
  bool stopped() const { return stopped_; }
  uint64_t kernels() const { return kernels_; }

  // For a forked child, whose copy of the descriptor would keep the parent's lock alive.
  void abandon();

 private:
  int room_for(size_t bytes);
  bool owns_descriptor() const;
  void write_header();

  std::mutex mutex_;
  int fd_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  format::Header header_;
  uint64_t size_ = sizeof(format::Header);
  std::atomic<bool> stopped_{false};
  std::atomic<uint64_t> kernels_{0};
  // A fixed cache rather than a set keeps memory flat; a forgotten name is merely written again.
  std::array<std::atomic<uint64_t>, 1 << 14> seen_{};
};

}  // namespace cudaprof
