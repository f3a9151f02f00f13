// The frame of an extra pass. It sees each launch, chooses some, and lets a probe measure those one at a time.
#pragma once
#include <memory>

#include "driver_library.h"
#include "gate.h"
#include "launch_chooser.h"
#include "profiler_error.h"

namespace cudaprof {

// Where a launch happens.
struct Place {
  CUcontext context;
  CUdevice device;
};

// Its methods may throw a ProfilerError, which ends the measuring. No two run at once, but for `on_module`.
class Probe {
 public:
  virtual ~Probe() = default;
  // Both return whether they have begun to measure. If so, `end` follows once the launch call has returned.
  virtual bool begin(Place place, const std::string& symbol, const Launch& launch) = 0;
  virtual bool begin_graph(Place place, CUgraphExec graph) = 0;
  virtual void end(bool has_launched) = 0;
  virtual void on_module(std::string_view /* cubin */) {}
  virtual void on_context_ending(CUcontext context) = 0;
};

class LaunchWatcher {
 public:
  LaunchWatcher(const Settings& settings, Spool& spool, Gate& gate) : settings_(settings), spool_(spool), gate_(gate) {}

  // Failures are noted in the spool; the program runs on unmeasured.
  void start();

 private:
  static void on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) noexcept;
  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource);
  void on_call(CUpti_CallbackId id, const CUpti_CallbackData& call);
  void begin(const CUpti_CallbackData& call, Launch launch);
  std::optional<format::Variant> variant_of(const void* function, CUdevice device) const;
  void fail(const ProfilerError& error);

  const Settings& settings_;
  Spool& spool_;
  Gate& gate_;
  CuptiLibrary cupti_;
  DriverLibrary driver_;
  std::unique_ptr<Probe> probe_;

  // Held throughout each launch, so that no other thread's kernel is measured with it.
  std::mutex launching_;
  int captures_ = 0;
  bool is_measuring_ = false, failed_ = false;
};

// Adds the records that describe a measured launch.
void add_launch(Spool& spool, Batch& batch, uint64_t id, const std::string& symbol, Launch launch);

}  // namespace cudaprof
