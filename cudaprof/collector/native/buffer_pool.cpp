#include "buffer_pool.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace cudaprof {
namespace {

constexpr size_t MOST_SPARE = 32;

}  // namespace

uint8_t* BufferPool::lend() {
  std::lock_guard lock(mutex_);
  if (spare_.empty()) spare_.push_back(static_cast<uint8_t*>(calloc(BUFFER_BYTES, 1)));
  uint8_t* buffer = spare_.back();
  spare_.pop_back();
  if (buffer) loans_.push_back({++last_id_, buffer, 0, std::nullopt});
  return buffer;
}

std::optional<Loan> BufferPool::take_back(uint8_t* buffer) {
  std::lock_guard lock(mutex_);
  auto found = std::find_if(loans_.begin(), loans_.end(), [&](const Loan& loan) { return loan.buffer == buffer; });
  if (found == loans_.end()) return std::nullopt;
  Loan loan = *found;
  loans_.erase(found);
  return loan;
}

void BufferPool::recycle(uint8_t* buffer, size_t used_bytes) {
  memset(buffer, 0, used_bytes);
  std::lock_guard lock(mutex_);
  if (spare_.size() < MOST_SPARE)
    spare_.push_back(buffer);
  else
    free(buffer);
}

bool BufferPool::has_loans() {
  std::lock_guard lock(mutex_);
  return !loans_.empty();
}

std::vector<Loan> BufferPool::overdue() {
  std::lock_guard lock(mutex_);
  std::vector<Loan> late;
  for (Loan& loan : loans_)
    if (++loan.flushes_survived >= 2) late.push_back(loan);
  return late;
}

bool BufferPool::mark_read(const Loan& loan) {
  std::lock_guard lock(mutex_);
  for (Loan& open : loans_)
    if (open.id == loan.id) return open.last_read = loan.last_read, true;
  return false;
}

}  // namespace cudaprof
