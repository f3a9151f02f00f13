#include "standby.h"

#include <sys/stat.h>

#include <algorithm>

namespace cudaprof {
namespace {

// A request whose beat has stood still for this long has been abandoned.
constexpr int64_t LEASE_NS = 5'000'000'000;
// Work that has finished is written within this time.
constexpr int64_t FLUSHED_NS = 300'000'000;
// A snapshot waits no longer than this for the next piece of work to finish.
constexpr int64_t STALLED_NS = 2'000'000'000;
constexpr int64_t SEGMENTS_IN_RING = 8;
// How long the ring rests after a failure to write.
constexpr int64_t RETRY_NS = 5'000'000'000;

// Returns the file's beginning, unless someone but the folder's owner or this user could have written it.
std::string read_owners_file(const std::string& folder, const char* name) {
  int folder_fd = open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  struct stat of_folder, of_file;
  bool is_owners = fstat(folder_fd, &of_folder) == 0 && fstat(fd, &of_file) == 0 &&
                   (of_file.st_uid == of_folder.st_uid || of_file.st_uid == geteuid()) &&
                   S_ISREG(of_file.st_mode) && !(of_file.st_mode & (S_IWGRP | S_IWOTH));
  char text[64];
  ssize_t bytes = is_owners ? read(fd, text, sizeof text) : 0;
  for (int opened : {fd, folder_fd})
    if (opened >= 0) close(opened);
  return std::string(text, std::max<ssize_t>(bytes, 0));
}

}  // namespace

Standby::Standby(const Settings& settings, Spool& spool, Gate& gate, Ranges& ranges, Watchdog& watchdog, Tracer& tracer)
    : settings_(settings), spool_(spool), gate_(gate), ranges_(ranges), watchdog_(watchdog), tracer_(tracer) {
  spool_.note("standby", "");
  if (settings_.flight_ns) {
    spool_.note("flight_recorder", std::to_string(settings_.flight_ns));
    begin_segment(spool_.start_ns());
  }
  // Only a change shows that someone is there.
  last_request_ = read_owners_file(settings_.spool_folder, "request");
  show_state();
}

void Standby::tick() {
  if (!state_sign_.is_shown()) show_state();  // An exec has failed.
  answer(read_request());
  if (!settings_.flight_ns) return;
  keep_ring();
  raise_alarms();
}

Standby::Request Standby::read_request() {
  std::string text = read_owners_file(settings_.spool_folder, "request");
  if (text != last_request_) heard_ns_ = now_ns();
  last_request_ = text;
  if (now_ns() > heard_ns_ + LEASE_NS) return {};
  return {strtoll(text.c_str(), nullptr, 10), text.find(" record ") != text.npos};
}

void Standby::answer(const Request& request) {
  if (state_ != State::Idle && request.id != id_) release();
  if (state_ == State::Idle) {
    // The gate may still be closing after the last snapshot.
    bool can_begin = settings_.flight_ns || (request.wants_more && !gate_.is_tracing());
    if (!request.id || !can_begin) return;
    begin(request.id);
  }
  if (state_ == State::Done) return;
  if (int error = spool_.segments().error()) return end(error);

  if (state_ == State::Waking && gate_.is_tracing()) {
    awake_ns_ = now_ns();
    state_ = State::Awake;
    show_state();
  }
  if (state_ == State::Awake && !request.wants_more) stop();
  if (state_ == State::Draining && drain()) end(spool_.segments().error());
}

void Standby::begin(int64_t id) {
  id_ = id;
  asked_ns_ = now_ns();
  state_ = State::Waking;
  if (settings_.sleeps()) begin_segment(asked_ns_);
  gate_.set_awake(spool_.takes_events());
  show_state();
}

void Standby::stop() {
  stopped_ns_ = now_ns();
  state_ = State::Draining;
  gate_.set_awake(false);
  show_state();
}

// Returns true once the work that was launched for the snapshot is written.
bool Standby::drain() {
  int64_t time_ns = now_ns();
  if (time_ns < stopped_ns_ + FLUSHED_NS) return false;
  int64_t watched_since_ns = settings_.sleeps() ? awake_ns_ : 0;
  bool is_stalled = time_ns > std::max(watchdog_.last_progress_ns(), watched_since_ns) + STALLED_NS;
  // The flight recorder goes on, so CUPTI always holds records there.
  bool awaits_work = settings_.sleeps() && (gate_.is_tracing() || tracer_.holds_records());
  if (awaits_work && !is_stalled) return false;
  if (is_stalled && tracer_.holds_records()) tracer_.flush_unfinished();
  if (tracer_.stacks()) tracer_.stacks()->finish();
  return true;
}

void Standby::end(int error) {
  state_ = State::Done;
  if (!stopped_ns_) stopped_ns_ = now_ns();
  gate_.set_awake(false);
  if (settings_.sleeps()) error ? spool_.segments().remove_all() : spool_.segments().close();
  show_state(error);
}

void Standby::release() {
  state_ = State::Idle;
  id_ = asked_ns_ = awake_ns_ = stopped_ns_ = 0;
  gate_.set_awake(false);
  if (settings_.sleeps()) spool_.segments().remove_all();
  show_state();
}

void Standby::finish() {
  if (state_ == State::Idle) state_sign_.remove();
  if (state_ != State::Idle && state_ != State::Done) end(spool_.segments().error());
}

void Standby::show_state(int error) {
  constexpr const char* WORDS[] = {"idle", "waking", "awake", "draining", "done"};
  state_sign_.show(WORDS[int(state_)], {id_, asked_ns_, awake_ns_, stopped_ns_, error, settings_.flight_ns != 0});
}

void Standby::begin_segment(int64_t start_ns) {
  segment_start_ns_ = start_ns;
  spool_.begin_segment(start_ns);
  ranges_.restate();
  tracer_.restate();
}

// The ring's time stands still with the GPU, so that a hang does not push out what led to it.
void Standby::keep_ring() {
  Segments& segments = spool_.segments();
  int64_t time_ns = now_ns();
  if (segments.error()) {
    if (time_ns < segment_start_ns_ + RETRY_NS) return;
    segments.remove_all();
    return begin_segment(time_ns);
  }
  int64_t progress_ns = watchdog_.last_progress_ns();
  bool is_old = progress_ns > segment_start_ns_ + settings_.flight_ns / SEGMENTS_IN_RING;
  bool is_full = segments.newest_bytes() > (settings_.flight_mib << 20) / SEGMENTS_IN_RING;
  if (is_old || is_full) begin_segment(time_ns);
  if (state_ == State::Idle) segments.drop_older_than(progress_ns - settings_.flight_ns);
}

void Standby::raise_alarms() {
  if (std::optional<Pause> pause = watchdog_.find_pause()) pause_sign_.show("pause", {pause->start_ns, pause->end_ns});

  int64_t time_ns = now_ns();
  int64_t progress_ns = watchdog_.last_progress_ns();
  if (progress_ns != hang_start_ns_ && time_ns > progress_ns + settings_.hang_ns) {
    hang_start_ns_ = progress_ns;
    hang_sign_.show("hang", {progress_ns, time_ns});
  }

  if (int64_t failure_ns = tracer_.last_memory_failure_ns(); failure_ns != failure_ns_) {
    failure_ns_ = failure_ns;
    memory_sign_.show("memory", {failure_ns, failure_ns});
  }
}

}  // namespace cudaprof
