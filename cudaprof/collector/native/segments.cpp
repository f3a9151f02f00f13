#include "segments.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace cudaprof {

void Segments::begin(int64_t start_ns) {
  std::lock_guard lock(mutex_);
  // The names give the order, even if the clock is set back.
  if (!segments_.empty()) start_ns = std::max(start_ns, segments_.back().start_ns + 1);
  file_.close();
  error_ = file_.create(path_of(start_ns));
  is_open_ = !error_;
  if (is_open_) segments_.push_back({start_ns, 0});
}

void Segments::append(std::string_view chunks) {
  std::lock_guard lock(mutex_);
  if (!is_open_) return;
  auto is_too_much = [&] { return total_bytes_ + chunks.size() > most_bytes_; };
  while (is_too_much() && segments_.size() > 1) drop_oldest();

  int error = 0;
  if (!file_.is_ours()) error = EBADF;
  if (!error && is_too_much()) error = EFBIG;
  if (!error) error = file_.room_for(chunks.size(), total_bytes_);
  if (!error) error = file_.append(chunks);
  if (error) {
    error_ = error;
    return abandon();
  }
  segments_.back().bytes += chunks.size();
  total_bytes_ += chunks.size();
}

void Segments::drop_older_than(int64_t time_ns) {
  std::lock_guard lock(mutex_);
  while (segments_.size() > 2 && segments_[2].start_ns <= time_ns) drop_oldest();
}

void Segments::drop_oldest() {
  unlink(path_of(segments_.front().start_ns).c_str());
  total_bytes_ -= segments_.front().bytes;
  segments_.pop_front();
}

void Segments::close() {
  std::lock_guard lock(mutex_);
  abandon();
}

void Segments::remove_all() {
  std::lock_guard lock(mutex_);
  abandon();
  while (!segments_.empty()) drop_oldest();
  error_ = 0;
}

void Segments::abandon() {
  is_open_ = false;
  file_.close();
}

uint64_t Segments::newest_bytes() {
  std::lock_guard lock(mutex_);
  return segments_.empty() ? 0 : segments_.back().bytes;
}

}  // namespace cudaprof
