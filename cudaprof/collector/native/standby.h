// Answers requests for snapshots, and keeps the flight recorder's ring. cudaprof/collector/standby is the other side.
//
// The two talk through the spool folder alone. The file `request`, which only the job's owner may write, holds
// "ID VERB BEAT", where the verb is "record" and later "stop". The beat changes several times a second. Once it stands
// still, or the file is blank, the snapshot is over, and a collector that sleeps removes its events.
//
// Each process answers with a sign, PID-START.STATE.ID.ASKED_NS.AWAKE_NS.STOPPED_NS.ERRNO.HAS_RING.state. The flight
// recorder also shows the latest alarm of each kind, as PID-START.KIND.START_NS.END_NS.alarm.
#pragma once
#include "ranges.h"
#include "sign.h"
#include "tracer.h"

namespace cudaprof {

// Only the thread that keeps the spool may call this, and it never waits for the GPU here.
class Standby {
 public:
  Standby(const Settings& settings, Spool& spool, Gate& gate, Ranges& ranges, Watchdog& watchdog, Tracer& tracer);

  // To be called after each flush.
  void tick();
  // The process ends or is about to exec, and has written all that it has.
  void finish();

 private:
  enum class State { Idle, Waking, Awake, Draining, Done };
  struct Request {
    // 0 if nobody wants anything.
    int64_t id = 0;
    bool wants_more = false;
  };

  Request read_request();
  void answer(const Request& request);
  void begin(int64_t id);
  void stop();
  bool drain();
  void end(int error);
  void release();
  void show_state(int error = 0);
  void begin_segment(int64_t start_ns);
  void keep_ring();
  void raise_alarms();

  const Settings& settings_;
  Spool& spool_;
  Gate& gate_;
  Ranges& ranges_;
  Watchdog& watchdog_;
  Tracer& tracer_;

  std::string last_request_;
  int64_t heard_ns_ = 0;
  State state_ = State::Idle;
  int64_t id_ = 0, asked_ns_ = 0, awake_ns_ = 0, stopped_ns_ = 0;
  Sign state_sign_{spool_.stem(), ".state"};

  int64_t segment_start_ns_ = 0;
  Sign pause_sign_{spool_.stem(), ".alarm"}, hang_sign_{spool_.stem(), ".alarm"}, memory_sign_{spool_.stem(), ".alarm"};
  // The times of what the last alarms were about.
  int64_t hang_start_ns_ = 0, failure_ns_ = 0;
};

}  // namespace cudaprof
