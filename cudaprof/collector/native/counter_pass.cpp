#include "counter_pass.h"

#include <dlfcn.h>

#include <utility>

#include "guarded.h"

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

CounterPass::CounterPass(const Settings& settings, Spool& spool, Gate& gate)
    : settings_(settings), spool_(spool), gate_(gate), chooser_(settings) {}

void CounterPass::start() {
  if (std::string error = cupti_.load(settings_.cupti_path); !error.empty()) return spool_.note("no_cupti", error);
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  get_device_ = reinterpret_cast<decltype(get_device_)>(dlsym(driver, "cuCtxGetDevice"));
  get_uuid_ = reinterpret_cast<decltype(get_uuid_)>(dlsym(driver, "cuDeviceGetUuid_v2"));
  get_function_attribute_ = reinterpret_cast<decltype(get_function_attribute_)>(dlsym(driver, "cuFuncGetAttribute"));
  get_kernel_attribute_ = reinterpret_cast<decltype(get_kernel_attribute_)>(dlsym(driver, "cuKernelGetAttribute"));

  CUpti_SubscriberHandle subscriber;
  if (CUptiResult result = cupti_.cuptiSubscribe(&subscriber, on_callback, this))
    return fail(ProfilerError(cupti_.describe(result)));
  cupti_.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
  for (auto [id, role] : CALLS) cupti_.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
}

void CounterPass::on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) noexcept {
  CounterPass& pass = *static_cast<CounterPass*>(self);
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    if (depth++ == 0) guarded([&] {
      std::lock_guard lock(pass.launching_);
      pass.profilers_.erase(static_cast<const CUpti_ResourceData*>(data)->context);
    });
    depth--;
    return;
  }
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  bool entering = call.callbackSite == CUPTI_API_ENTER;
  if (entering && depth++ == 0) pass.launching_.lock();
  if (depth == 1) guarded([&] { pass.on_call(id, call); });
  if (!entering && --depth == 0) pass.launching_.unlock();
}

void CounterPass::on_call(CUpti_CallbackId id, const CUpti_CallbackData& call) try {
  Role role = role_of(id);
  if (call.callbackSite == CUPTI_API_EXIT) {
    bool succeeded = *static_cast<const CUresult*>(call.functionReturnValue) == CUDA_SUCCESS;
    if (role == Role::BeginCapture && succeeded) captures_++;
    if (role == Role::EndCapture && captures_) captures_--;
    if (running_) end(succeeded);
  } else if (role == Role::ProfilerStart || role == Role::ProfilerStop) {
    gate_.set_profiler_started(role == Role::ProfilerStart);
  } else if (failed_ || captures_ || !gate_.is_wanted_now()) {
    return;  // A captured launch runs nothing, and waiting for any other would break the capture.
  } else if (role == Role::GraphLaunch) {
    if (!std::exchange(met_graph_, true)) spool_.note("graphs_uncounted", "");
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
std::optional<format::Variant> CounterPass::variant_of(const void* function, CUdevice device) const {
  void* handle = const_cast<void*>(function);
  auto read = [&](CUfunction_attribute attribute, int& value) {
    if (get_function_attribute_ && get_function_attribute_(&value, attribute, CUfunction(handle)) == CUDA_SUCCESS)
      return true;
    return get_kernel_attribute_ && get_kernel_attribute_(&value, attribute, CUkernel(handle), device) == CUDA_SUCCESS;
  };
  int registers = 0;
  int static_shared_bytes = 0;
  if (!read(CU_FUNC_ATTRIBUTE_NUM_REGS, registers)) return std::nullopt;
  if (!read(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, static_shared_bytes)) return std::nullopt;
  return format::Variant{0, registers, static_shared_bytes};
}

void CounterPass::begin(const CUpti_CallbackData& call, Launch launch) {
  CUdevice device;
  if (!call.symbolName || !call.context || get_device_(&device) != CUDA_SUCCESS) return;
  get_uuid_(reinterpret_cast<CUuuid*>(launch.configuration.uuid), device);
  launch.variant = variant_of(launch.function, device);
  symbol_ = call.symbolName;
  LaunchChooser::Choice choice = chooser_.choose(symbol_, launch);
  if (choice == LaunchChooser::Choice::Waits) spool_.note("waits", symbol_);
  if (choice != LaunchChooser::Choice::Count) return;

  RangeProfiler& profiler = profiler_of(call.context, device);
  if (profiler.metrics.empty()) return;
  profiler.start();
  running_ = &profiler;
  launch_ = launch;
}

void CounterPass::end(bool launched) {
  RangeProfiler& profiler = *std::exchange(running_, nullptr);
  std::vector<double> values = profiler.stop();
  if (!launched) return;
  if (values.empty()) return spool_.note("uncounted", symbol_);
  Batch batch;
  format::Counted& counted = launch_.configuration;
  counted.id = ++last_id_;
  counted.name = spool_.name(batch, symbol_);
  batch.add(format::Kind::Counted, counted);
  if (launch_.variant) {
    launch_.variant->counted = counted.id;
    batch.add(format::Kind::Variant, *launch_.variant);
  }
  for (size_t at = 0; at < values.size(); at++) {
    const Metric& metric = profiler.metrics[at];
    batch.add(format::Kind::Counter,
              format::Counter{counted.id, spool_.name(batch, metric.name), values[at], metric.optional});
  }
  spool_.append(batch);
}

RangeProfiler& CounterPass::profiler_of(CUcontext context, CUdevice device) {
  std::unique_ptr<RangeProfiler>& profiler = profilers_[context];
  if (profiler) return *profiler;
  std::vector<Metric> wanted;
  for (const std::string& name : words_of(settings_.set_metrics)) wanted.push_back({name, true});
  for (const std::string& name : words_of(settings_.named_metrics)) wanted.push_back({name, false});
  profiler = std::make_unique<RangeProfiler>(cupti_, context, device, wanted);
  for (const Metric& metric : profiler->lacking)
    if (!metric.optional || profiler->metrics.empty()) spool_.note("no_metric", metric.name);
  return *profiler;
}

void CounterPass::fail(const ProfilerError& error) {
  failed_ = true;
  spool_.note("counters_failed", error.what());
}

}  // namespace cudaprof
