#include "launch_watcher.h"

#include <utility>

#include "counter_probe.h"
#include "guarded.h"
#include "stall_probe.h"

#define DRIVER(function) CUPTI_DRIVER_TRACE_CBID_##function

namespace cudaprof {
namespace {

enum class Role { Launch, LaunchEx, GraphLaunch, BeginCapture, EndCapture, ProfilerStart, ProfilerStop };

constexpr std::pair<CUpti_CallbackId, Role> CALLS[] = {
    {DRIVER(cuLaunchKernel), Role::Launch},
    {DRIVER(cuLaunchKernel_ptsz), Role::Launch},
    {DRIVER(cuLaunchCooperativeKernel), Role::Launch},
    {DRIVER(cuLaunchCooperativeKernel_ptsz), Role::Launch},
    {DRIVER(cuLaunchKernelEx), Role::LaunchEx},
    {DRIVER(cuLaunchKernelEx_ptsz), Role::LaunchEx},
    {DRIVER(cuGraphLaunch), Role::GraphLaunch},
    {DRIVER(cuGraphLaunch_ptsz), Role::GraphLaunch},
    {DRIVER(cuStreamBeginCapture_v2), Role::BeginCapture},
    {DRIVER(cuStreamBeginCapture_v2_ptsz), Role::BeginCapture},
    {DRIVER(cuStreamBeginCaptureToGraph), Role::BeginCapture},
    {DRIVER(cuStreamBeginCaptureToGraph_ptsz), Role::BeginCapture},
    {DRIVER(cuStreamEndCapture), Role::EndCapture},
    {DRIVER(cuStreamEndCapture_ptsz), Role::EndCapture},
    {DRIVER(cuProfilerStart), Role::ProfilerStart},
    {DRIVER(cuProfilerStop), Role::ProfilerStop},
};

// How many of those calls this thread is in. CUPTI makes some of its own while it replays.
thread_local int depth = 0;

Role role_of(CUpti_CallbackId id) {
  for (auto [known, role] : CALLS)
    if (known == id) return role;
  throw std::logic_error("a callback that was not asked for");
}

template <typename Parameters>
format::Counted configuration(const Parameters& given) {
  format::Counted launch{};
  launch.grid[0] = given.gridDimX, launch.grid[1] = given.gridDimY, launch.grid[2] = given.gridDimZ;
  launch.block[0] = given.blockDimX, launch.block[1] = given.blockDimY, launch.block[2] = given.blockDimZ;
  launch.dynamic_shared_bytes = given.sharedMemBytes;
  return launch;
}

}  // namespace

void LaunchWatcher::start() {
  if (std::string error = cupti_.load(settings_.cupti_path); !error.empty()) return spool_.note("no_cupti", error);
  driver_.load();
  if (settings_.stalls)
    probe_ = std::make_unique<StallProbe>(settings_, cupti_, driver_, spool_);
  else
    probe_ = std::make_unique<CounterProbe>(settings_, cupti_, spool_);

  CUpti_SubscriberHandle subscriber;
  if (CUptiResult result = cupti_.cuptiSubscribe(&subscriber, on_callback, this))
    return fail(ProfilerError(cupti_.describe(result)));
  for (auto id : {CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, CUPTI_CBID_RESOURCE_MODULE_LOADED})
    cupti_.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
  for (auto [id, role] : CALLS) cupti_.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
}

void LaunchWatcher::on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                const void* data) noexcept {
  LaunchWatcher& watcher = *static_cast<LaunchWatcher*>(self);
  if (domain == CUPTI_CB_DOMAIN_RESOURCE)
    return guarded([&] { watcher.on_resource(id, *static_cast<const CUpti_ResourceData*>(data)); });
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  bool entering = call.callbackSite == CUPTI_API_ENTER;
  if (entering && depth++ == 0) watcher.launching_.lock();
  if (depth == 1) guarded([&] { watcher.on_call(id, call); });
  if (!entering && --depth == 0) watcher.launching_.unlock();
}

void LaunchWatcher::on_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    auto* module = static_cast<const CUpti_ModuleResourceData*>(resource.resourceDescriptor);
    if (module && module->pCubin) probe_->on_module({module->pCubin, module->cubinSize});
  } else if (depth == 0) {
    depth++;
    {
      std::lock_guard lock(launching_);
      probe_->on_context_ending(resource.context);
    }
    depth--;
  }
}

void LaunchWatcher::on_call(CUpti_CallbackId id, const CUpti_CallbackData& call) try {
  Role role = role_of(id);
  if (call.callbackSite == CUPTI_API_EXIT) {
    bool succeeded = *static_cast<const CUresult*>(call.functionReturnValue) == CUDA_SUCCESS;
    if (role == Role::BeginCapture && succeeded) captures_++;
    if (role == Role::EndCapture && captures_) captures_--;
    if (std::exchange(is_measuring_, false)) probe_->end(succeeded);
  } else if (role == Role::ProfilerStart || role == Role::ProfilerStop) {
    gate_.set_profiler_started(role == Role::ProfilerStart);
  } else if (failed_ || captures_ || !gate_.is_wanted_now()) {
    return;  // A captured launch runs nothing, and waiting for any other would break the capture.
  } else if (role == Role::GraphLaunch) {
    CUgraphExec graph = static_cast<const cuGraphLaunch_params*>(call.functionParams)->hGraph;
    if (CUdevice device; call.context && driver_.cuCtxGetDevice(&device) == CUDA_SUCCESS)
      is_measuring_ = probe_->begin_graph({call.context, device}, graph);
  } else if (role == Role::Launch) {
    const auto& given = *static_cast<const cuLaunchKernel_params*>(call.functionParams);
    begin(call, {configuration(given), std::nullopt, given.f});
  } else if (role == Role::LaunchEx) {
    const auto& given = *static_cast<const cuLaunchKernelEx_params*>(call.functionParams);
    if (given.config) begin(call, {configuration(*given.config), std::nullopt, given.f});
  }
} catch (const ProfilerError& error) {
  fail(error);
}

// The launch calls take a CUkernel in place of a CUfunction too, and each has a call of its own for this.
std::optional<format::Variant> LaunchWatcher::variant_of(const void* function, CUdevice device) const {
  void* handle = const_cast<void*>(function);
  auto read = [&](CUfunction_attribute attribute, int& value) {
    if (driver_.cuFuncGetAttribute(&value, attribute, CUfunction(handle)) == CUDA_SUCCESS) return true;
    return driver_.cuKernelGetAttribute &&
           driver_.cuKernelGetAttribute(&value, attribute, CUkernel(handle), device) == CUDA_SUCCESS;
  };
  int registers = 0;
  int static_shared_bytes = 0;
  if (!read(CU_FUNC_ATTRIBUTE_NUM_REGS, registers)) return std::nullopt;
  if (!read(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, static_shared_bytes)) return std::nullopt;
  return format::Variant{0, registers, static_shared_bytes};
}

void LaunchWatcher::begin(const CUpti_CallbackData& call, Launch launch) {
  CUdevice device;
  if (!call.symbolName || !call.context || driver_.cuCtxGetDevice(&device) != CUDA_SUCCESS) return;
  driver_.cuDeviceGetUuid_v2(reinterpret_cast<CUuuid*>(launch.configuration.uuid), device);
  launch.variant = variant_of(launch.function, device);
  is_measuring_ = probe_->begin({call.context, device}, call.symbolName, launch);
}

void LaunchWatcher::fail(const ProfilerError& error) {
  failed_ = true;
  spool_.note("counters_failed", error.what());
}

void add_launch(Spool& spool, Batch& batch, uint64_t id, const std::string& symbol, Launch launch) {
  launch.configuration.id = id;
  launch.configuration.name = spool.name(batch, symbol);
  batch.add(format::Kind::Counted, launch.configuration);
  if (!launch.variant) return;
  launch.variant->counted = id;
  batch.add(format::Kind::Variant, *launch.variant);
}

}  // namespace cudaprof
