// A file that the collector appends to, within a program that may close descriptors or need the disk for itself.
#pragma once
#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace cudaprof {

// Whatever can fail returns 0 or an error number.
class OutputFile {
 public:
  int create(const std::string& path);
  // Tells the recorder that this process still runs.
  void lock() const;
  // Whether `bytes` more may be written. `held_bytes` are on the disk already, and will need room when they are stored.
  int room_for(size_t bytes, uint64_t held_bytes) const;
  // After a failure, `size` is as it was, so the next call writes over what this one has left.
  int append(std::string_view bytes);
  int write_at(uint64_t offset, std::string_view bytes) const;
  // Whether a mapping of the file is safe. Elsewhere, a full disk or a lost server would end the program by SIGBUS.
  bool can_be_mapped() const;
  // Returns these bytes of the file as memory, which forked children do not get, or null.
  void* map(uint64_t offset, size_t bytes) const;
  // A program that closes every descriptor may since have opened a file of its own under our number.
  bool is_ours() const;
  void close();

  uint64_t size() const { return size_; }

 private:
  int fd_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  uint64_t size_ = 0;
};

}  // namespace cudaprof
