// A run that reads hardware counters in place of times: it wraps the chosen launches in the range profiler.
#pragma once
#include <map>
#include <memory>

#include "gate.h"
#include "launch_chooser.h"
#include "range_profiler.h"

namespace cudaprof {

class CounterPass {
 public:
  CounterPass(const Settings& settings, Spool& spool, Gate& gate);

  // Failures are noted in the spool; the program runs on uncounted.
  void start();

 private:
  static void on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) noexcept;
  void on_call(CUpti_CallbackId id, const CUpti_CallbackData& call);
  void begin(const CUpti_CallbackData& call, Launch launch);
  std::optional<format::Variant> variant_of(const void* function, CUdevice device) const;
  void end(bool launched);
  RangeProfiler& profiler_of(CUcontext context, CUdevice device);
  void fail(const ProfilerError& error);

  const Settings& settings_;
  Spool& spool_;
  Gate& gate_;
  CuptiLibrary cupti_;
  LaunchChooser chooser_;
  decltype(&cuCtxGetDevice) get_device_ = nullptr;
  decltype(&cuDeviceGetUuid_v2) get_uuid_ = nullptr;
  decltype(&cuFuncGetAttribute) get_function_attribute_ = nullptr;
  decltype(&cuKernelGetAttribute) get_kernel_attribute_ = nullptr;

  // Held throughout each launch, so that no other thread's kernel is replayed with it.
  std::mutex launching_;
  std::map<CUcontext, std::unique_ptr<RangeProfiler>> profilers_;
  RangeProfiler* running_ = nullptr;
  std::string symbol_;
  Launch launch_{};
  uint64_t last_id_ = 0;
  int captures_ = 0;
  bool failed_ = false, met_graph_ = false;
};

}  // namespace cudaprof
