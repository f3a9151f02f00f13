// The buffers that CUPTI fills. It asks for them on the program's threads, so they wait here ready zeroed.
#pragma once
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

namespace cudaprof {

struct Loan {
  uint64_t id;
  uint8_t* buffer;
  int flushes_survived = 0;
  // Where the last record starts that has been read ahead of the buffer's return.
  std::optional<size_t> last_read;
};

class BufferPool {
 public:
  static constexpr size_t BUFFER_BYTES = 1 << 20;

  uint8_t* lend();
  // Nothing for a buffer that some other CUPTI client lent.
  std::optional<Loan> take_back(uint8_t* buffer);
  void recycle(uint8_t* buffer, size_t used_bytes);

  bool has_loans();
  // Call after each flush. Gives the loans that CUPTI holds on to.
  std::vector<Loan> overdue();
  // False if the buffer has come back in the meantime, and is being read from the old mark.
  bool mark_read(const Loan& loan);

 private:
  std::mutex mutex_;
  std::vector<uint8_t*> spare_;
  std::vector<Loan> loans_;
  uint64_t last_id_ = 0;
};

}  // namespace cudaprof
