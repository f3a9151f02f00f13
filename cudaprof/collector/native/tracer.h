// Drives CUPTI: subscribes, switches activities on and off, and passes full buffers to the spool.
#pragma once
#include <optional>
#include <set>

#include "api_calls.h"
#include "buffer_pool.h"
#include "call_log.h"
#include "driver_memory.h"
#include "gate.h"
#include "metric_sampler.h"
#include "stacks.h"
#include "watchdog.h"

namespace cudaprof {

class Tracer {
 public:
  Tracer(const Settings& settings, Spool& spool, Gate& gate, Watchdog& watchdog)
      : settings_(settings), spool_(spool), gate_(gate), watchdog_(watchdog) {}

  // Returns whether this call has started it. Failures are noted in the spool; the program runs on untraced.
  bool start();
  // To be called every `DeviceMonitor::TICK_NS`, from a thread of its own.
  void sample_devices();
  void stop_sampling();
  void flush_finished();
  // Also hands over work that has not finished, without its times.
  void flush_unfinished();
  // The same, for the end of the process.
  void flush_everything();
  // Whether CUPTI holds records that it has yet to hand over.
  bool holds_records() { return buffers_.has_loans(); }
  // Writes again what is written only when it changes, as a new segment needs.
  void restate();
  // 0 if no allocation has failed.
  int64_t last_memory_failure_ns() const { return started_ && memory_log_ ? memory_log_->last_failure_ns() : 0; }
  // Null unless stacks are being taken.
  Stacks* stacks() const { return stacks_; }

 private:
  static void on_callback(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) noexcept;
  static void on_buffer_wanted(uint8_t** buffer, size_t* bytes, size_t* most_records) noexcept;
  static void on_buffer_full(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t used_bytes) noexcept;

  bool succeeded(CUptiResult result);
  void subscribe();
  void set_tracing(bool on);
  void watch_calls(bool on);
  void watch_always(CUpti_CallbackId driver_call);
  void start_stacks();
  void start_memory();
  void follow_clock();
  void trace_migrations();
  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData* resource);
  void on_graph_node(CUpti_CallbackId id, const CUpti_GraphData& graph);
  void describe_module(std::string_view bytes);
  void on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData& call);
  void on_graph_update(const CUpti_CallbackData& call);
  void on_call_with_stack(CUpti_CallbackId id, const CUpti_CallbackData& call);
  void on_profiler_call(bool start, const CUpti_CallbackData& call);
  std::vector<CUpti_Activity*> records_in(uint8_t* buffer, size_t bytes, bool skip_first) const;
  void store(const std::vector<CUpti_Activity*>& records);
  void store_returned(uint8_t* buffer, size_t used_bytes);
  void read_ahead(Loan loan);
  void flush_logs();
  void note_dropped_records();
  void look_for_rival();

  const Settings& settings_;
  Spool& spool_;
  Gate& gate_;
  Watchdog& watchdog_;
  CuptiLibrary cupti_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::optional<ApiCalls> calls_;
  // Only for a collector that sleeps between snapshots.
  std::optional<CallLog> call_log_;
  // The driver's calls that are watched even then.
  std::set<CUpti_CallbackId> always_watched_;
  BufferPool buffers_;
  std::atomic<Stacks*> stacks_{nullptr};
  DeviceMonitor monitor_{settings_, spool_, gate_};
  MetricSampler metric_sampler_{settings_, cupti_, spool_, gate_};
  // These two are null without memory, and never destroyed.
  MemoryLog* memory_log_ = nullptr;
  DriverMemory* driver_memory_ = nullptr;
  std::atomic<bool> started_{false};
  std::atomic<bool> has_context_{false};
  std::atomic<bool> met_device_graph_{false};
  std::atomic<uint64_t> buffers_returned_{0};
};

}  // namespace cudaprof
