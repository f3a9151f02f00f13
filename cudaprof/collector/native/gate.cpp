#include "gate.h"

namespace cudaprof {
namespace {

// Opens ahead of a delay's end, since ticks are coarse and CUPTI takes a while to start.
constexpr int64_t LEAD_NS = 500'000'000;
// Switching CUPTI disturbs the program, so the gate stays open between ranges that follow closely.
constexpr int64_t LINGER_NS = 1'000'000'000;

}  // namespace

Gate::Gate(const Settings& settings, const Spool& spool) : settings_(settings), spool_(spool) { open_if_wanted(); }

bool Gate::wanted(int64_t time_ns) const {
  if (settings_.sleeps()) return is_awake_;
  return time_ns + LEAD_NS >= settings_.from_ns && time_ns < settings_.until_ns &&
         (settings_.nvtx_range.empty() || open_ranges_ > 0) && (!settings_.profiler_api || profiler_started_) &&
         spool_.kernels() < settings_.most_kernels;
}

void Gate::open_if_wanted() {
  int64_t time_ns = now_ns();
  if (!wanted(time_ns)) return;
  last_wanted_ns_ = time_ns;
  if (!open_.exchange(true) && set_tracing_) set_tracing_(true);
  is_tracing_ = true;
}

void Gate::connect(std::function<void(bool)> set_tracing) {
  std::lock_guard lock(mutex_);
  set_tracing_ = std::move(set_tracing);
  if (open_) set_tracing_(true);
}

void Gate::enter_range() {
  std::lock_guard lock(mutex_);
  open_ranges_++;
  open_if_wanted();
}

void Gate::leave_range() {
  std::lock_guard lock(mutex_);
  open_ranges_--;
}

void Gate::set_profiler_started(bool started) {
  std::lock_guard lock(mutex_);
  profiler_started_ = started;
  open_if_wanted();
}

bool Gate::is_wanted_now() {
  std::lock_guard lock(mutex_);
  return now_ns() >= settings_.from_ns && wanted(now_ns());
}

void Gate::tick() {
  std::lock_guard lock(mutex_);
  open_if_wanted();
  bool stays_open = settings_.sleeps() ? is_awake_.load() : now_ns() < last_wanted_ns_ + LINGER_NS;
  if (!open_ || stays_open) return;
  if (set_tracing_) set_tracing_(false);
  closed_ns_ = now_ns();
  open_ = false;
  is_tracing_ = false;
}

}  // namespace cudaprof
