#include "tracer.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "guarded.h"
#include "kernel_needs.h"
#include "nested_launches.h"
#include "translator.h"

namespace cudaprof {
namespace {

// CUPTI's buffer callbacks carry no user data. It starts once in a process, forks included.
Tracer* tracer = nullptr;

constexpr CUpti_CallbackId WATCHED_CALLS[] = {CUPTI_DRIVER_TRACE_CBID_cuProfilerStart,
                                              CUPTI_DRIVER_TRACE_CBID_cuProfilerStop,
                                              CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags,
                                              CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithParams,
                                              CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithParams_ptsz};

// Whether a call that instantiates a graph has made one that kernels may launch.
bool made_device_graph(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (call.callbackSite != CUPTI_API_EXIT) return false;
  if (*static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS) return false;
  uint64_t flags = 0;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags)
    flags = static_cast<const cuGraphInstantiateWithFlags_params*>(call.functionParams)->flags;
  else
    flags = static_cast<const cuGraphInstantiateWithParams_params*>(call.functionParams)->instantiateParams->flags;
  return flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
}

}  // namespace

bool Tracer::succeeded(CUptiResult result) {
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    spool_.note("rival", "");
  else if (result != CUPTI_SUCCESS)
    spool_.note("cupti_error", cupti_.describe(result));
  return result == CUPTI_SUCCESS;
}

bool Tracer::start() {
  if (tracer) return false;
  tracer = this;
  subscribe();
  return started_;
}

void Tracer::subscribe() {
  if (std::string error = cupti_.load(settings_.cupti_path); !error.empty()) return spool_.note("no_cupti", error);
  uint32_t version = 0;
  cupti_.cuptiGetVersion(&version);
  spool_.note("cupti_version", std::to_string(version));

  if (!succeeded(cupti_.cuptiSubscribe(&subscriber_, on_callback, nullptr))) return;
  cupti_.cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
  for (auto id : {CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
                  CUPTI_CBID_RESOURCE_MODULE_LOADED})
    cupti_.cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE, id);
  for (CUpti_CallbackId id : WATCHED_CALLS) watch_always(id);
  follow_clock();

  calls_.emplace(cupti_, settings_.all_api_calls);
  uint8_t zeroed = 1;
  size_t bytes = sizeof zeroed;
  cupti_.cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &bytes, &zeroed);
  cupti_.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  if (!succeeded(cupti_.cuptiActivityRegisterCallbacks(on_buffer_wanted, on_buffer_full))) return;
  if (!succeeded(cupti_.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DEVICE))) return;
  if (settings_.sleeps()) {
    call_log_.emplace(spool_, gate_, *calls_);
  } else {
    calls_->enable();
    if (settings_.stacks || !settings_.gpu_metrics.empty())
      for (CUpti_CallbackId id : calls_->driver_calls_with_stacks()) watch_always(id);
  }
  if (settings_.stacks) start_stacks();
  if (settings_.memory) start_memory();
  gate_.connect([this](bool on) { set_tracing(on); });
  started_ = true;
}

void Tracer::watch_always(CUpti_CallbackId driver_call) {
  always_watched_.insert(driver_call);
  cupti_.cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_DRIVER_API, driver_call);
}

void Tracer::start_stacks() {
  stacks_ = &Stacks::start(spool_, gate_);
  if (!cupti_.cuptiGetGraphNodeId) return;
  for (auto id : {CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED})
    cupti_.cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE, id);
  for (auto id : {CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate, CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate_v2})
    watch_always(id);
}

void Tracer::start_memory() {
  memory_log_ = new MemoryLog(settings_, spool_, gate_, stacks_, monitor_);
  driver_memory_ = new DriverMemory(cupti_, spool_, *memory_log_, stacks_);
  for (CUpti_CallbackId id : DriverMemory::watched_calls()) watch_always(id);
  cupti_.cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
}

void Tracer::watch_calls(bool on) {
  if (on && stacks()) stacks()->forget_open_calls();
  for (CUpti_CallbackId id : calls_->ids(CUPTI_CB_DOMAIN_RUNTIME_API))
    cupti_.cuptiEnableCallback(on, subscriber_, CUPTI_CB_DOMAIN_RUNTIME_API, id);
  for (CUpti_CallbackId id : calls_->ids(CUPTI_CB_DOMAIN_DRIVER_API))
    if (!always_watched_.count(id)) cupti_.cuptiEnableCallback(on, subscriber_, CUPTI_CB_DOMAIN_DRIVER_API, id);
}

void Tracer::set_tracing(bool on) {
  if (call_log_) watch_calls(on);
  for (auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                    CUPTI_ACTIVITY_KIND_MEMSET})
    succeeded(on ? cupti_.cuptiActivityEnable(kind) : cupti_.cuptiActivityDisable(kind));
}

void Tracer::follow_clock() {
  auto clock = [](uint64_t* timestamp) { return tracer->cupti_.cuptiGetTimestamp(timestamp) == CUPTI_SUCCESS; };
  if (int64_t offset_ns = follow_cupti_clock(clock)) spool_.note_clock_offset(offset_ns);
}

// CUPTI accepts this only after the driver has started and before the first context.
void Tracer::trace_migrations() {
  constexpr auto scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES;
  CUpti_ActivityUnifiedMemoryCounterConfig counters[] = {
      {scope, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD, 0, 1},
      {scope, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH, 0, 1},
      {scope, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD, 0, 1}};
  CUptiResult result = cupti_.cuptiActivityConfigureUnifiedMemoryCounter(counters, std::size(counters));
  if (result == CUPTI_SUCCESS) result = cupti_.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  if (result != CUPTI_SUCCESS) spool_.note("no_migrations", cupti_.describe(result));
}

void Tracer::on_resource(CUpti_CallbackId id, const CUpti_ResourceData* resource) {
  if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) {
    follow_clock();  // CUPTI may not have chosen its clock while the driver was starting.
    trace_migrations();
  } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
    has_context_ = true;
    if (uint32_t device; cupti_.cuptiGetDeviceId(resource->context, &device) == CUPTI_SUCCESS) monitor_.watch(device);
    spool_.note_launcher();
  } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    driver_memory_->on_context_ending(resource->context);
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    auto* module = static_cast<const CUpti_ModuleResourceData*>(resource->resourceDescriptor);
    if (module && module->pCubin) describe_module({module->pCubin, module->cubinSize});
    if (stacks()) stacks()->note_module_loaded();
  } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED || id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
    on_graph_node(id, *static_cast<const CUpti_GraphData*>(resource->resourceDescriptor));
  }
}

// Instantiating a graph clones its nodes: each is first reported as created, and then as cloned.
void Tracer::on_graph_node(CUpti_CallbackId id, const CUpti_GraphData& graph) {
  uint64_t node = 0, original = 0;
  if (cupti_.cuptiGetGraphNodeId(graph.node, &node) != CUPTI_SUCCESS) return;
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) return stacks()->note_graph_node(node);
  cupti_.cuptiGetGraphNodeId(graph.originalNode, &original);
  stacks()->note_cloned_node(node, original);
}

void Tracer::describe_module(std::string_view bytes) {
  Cubin cubin(bytes);
  for (std::string_view name : launching_functions(cubin)) spool_.note("launches_kernels", name);
  Batch batch;
  for (const KernelNeeds& kernel : kernel_needs(cubin))
    batch.add(format::Kind::Function, format::Function{hash(kernel.name), kernel.registers, kernel.barriers});
  spool_.append_lasting(batch);
}

// Stacks, memory and metrics each watch some calls, and all of those come here. So no part may count on another.
void Tracer::on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (!settings_.gpu_metrics.empty()) metric_sampler_.on_call_in(call.context);
  if (driver_memory_) driver_memory_->on_call(id, call);
  if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate || id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate_v2)
    return on_graph_update(call);
  if (std::count(std::begin(WATCHED_CALLS), std::end(WATCHED_CALLS), id) == 0) return on_call_with_stack(id, call);
  if (id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart || id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStop)
    return on_profiler_call(id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, call);
  // CUPTI reports the work in such graphs only with Blackwell's hardware tracing. That must be chosen before CUDA
  // starts, and changes how every program is traced.
  if (made_device_graph(id, call) && !met_device_graph_.exchange(true)) spool_.note("device_graphs", "");
}

void Tracer::on_graph_update(const CUpti_CallbackData& call) {
  if (!stacks() || !cupti_.cuptiGetGraphExecId) return;
  // Both versions of the call have the graph first.
  CUgraphExec updated = static_cast<const cuGraphExecUpdate_v2_params*>(call.functionParams)->hGraphExec;
  uint32_t graph = 0;
  if (call.callbackSite == CUPTI_API_ENTER && cupti_.cuptiGetGraphExecId(updated, &graph) == CUPTI_SUCCESS)
    stacks()->note_updated_graph(graph);
}

void Tracer::on_call_with_stack(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (!stacks()) return;
  if (call.callbackSite == CUPTI_API_EXIT) return stacks()->leave_call();
  stacks()->enter_call(call.correlationId);
  if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch || id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz)
    stacks()->note_graph_launch();
}

void Tracer::on_profiler_call(bool start, const CUpti_CallbackData& call) {
  if (call.callbackSite == CUPTI_API_ENTER) {
    *call.correlationData = now_ns();
    return;
  }
  Batch batch;
  batch.add(format::Kind::Call,
            format::Call{int64_t(*call.correlationData), now_ns(), spool_.name(batch, call.functionName), 0,
                         uint32_t(syscall(SYS_gettid)), 0});
  spool_.append(batch);
  gate_.set_profiler_started(start);
}

void Tracer::on_callback(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) noexcept {
  guarded([&] {
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
      tracer->on_resource(id, static_cast<const CUpti_ResourceData*>(data));
    } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
      const auto& call = *static_cast<const CUpti_CallbackData*>(data);
      if (tracer->call_log_) tracer->call_log_->on_call(domain, id, call);
      if (domain == CUPTI_CB_DOMAIN_DRIVER_API) tracer->on_driver_call(id, call);
    } else if (domain == CUPTI_CB_DOMAIN_STATE) {
      const char* message = static_cast<const CUpti_StateData*>(data)->notification.message;
      tracer->spool_.note("cupti_fatal", message ? message : "");
      tracer->started_ = false;
    }
  });
}

void Tracer::on_buffer_wanted(uint8_t** buffer, size_t* bytes, size_t* most_records) noexcept {
  *buffer = nullptr;
  guarded([&] { *buffer = tracer->buffers_.lend(); });
  *bytes = *buffer ? BufferPool::BUFFER_BYTES : 0;
  *most_records = 0;
}

void Tracer::on_buffer_full(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t used_bytes) noexcept {
  if (buffer) guarded([&] { tracer->store_returned(buffer, used_bytes); });
}

std::vector<CUpti_Activity*> Tracer::records_in(uint8_t* buffer, size_t bytes, bool skip_first) const {
  std::vector<CUpti_Activity*> records;
  for (CUpti_Activity* record = nullptr; cupti_.cuptiActivityGetNextRecord(buffer, bytes, &record) == CUPTI_SUCCESS;)
    if (!std::exchange(skip_first, false)) records.push_back(record);
  return records;
}

void Tracer::store(const std::vector<CUpti_Activity*>& records) {
  Batch batch;
  Translator translator(spool_, gate_, *calls_, stacks_, batch);
  for (const CUpti_Activity* record : records) translator.add(*record);
  spool_.append(batch);
  watchdog_.note_finished(translator.finished);
}

void Tracer::store_returned(uint8_t* buffer, size_t used_bytes) {
  std::optional<Loan> loan = buffers_.take_back(buffer);
  if (!loan) return;
  buffers_returned_++;
  size_t from = loan->last_read.value_or(0);
  if (from < used_bytes) store(records_in(buffer + from, used_bytes - from, loan->last_read.has_value()));
  buffers_.recycle(buffer, used_bytes);
}

// CUPTI keeps a buffer until all its work has run, which takes seconds when a program queues far ahead. It fills
// the records in as they finish, though, so those are read from here and a SIGKILL cannot take them along.
void Tracer::read_ahead(Loan loan) {
  constexpr size_t WINDOW_BYTES = 64 << 10, LARGEST_RECORD_BYTES = 1 << 10;
  std::vector<uint8_t> window(WINDOW_BYTES);
  for (;;) {
    // Copied by the kernel, since a profiler that has taken the callbacks over may have freed the buffer.
    size_t from = loan.last_read.value_or(0);
    iovec target{window.data(), std::min(WINDOW_BYTES, BufferPool::BUFFER_BYTES - from)};
    iovec source{loan.buffer + from, target.iov_len};
    if (process_vm_readv(getpid(), &target, 1, &source, 1, 0) != ssize_t(target.iov_len)) return;

    auto offset = [&](CUpti_Activity* record) { return size_t(reinterpret_cast<uint8_t*>(record) - window.data()); };
    auto records = records_in(window.data(), target.iov_len, loan.last_read.has_value());
    size_t ready = 0;
    for (size_t at = 0; at < records.size() && offset(records[at]) + LARGEST_RECORD_BYTES <= target.iov_len; at++) {
      std::optional<bool> ended = has_ended(*records[at]);
      if (ended == false) break;
      if (ended == true) ready = at + 1;
    }
    records.resize(ready);
    if (records.empty()) return;
    loan.last_read = from + offset(records.back());
    if (!buffers_.mark_read(loan)) return;
    store(records);
  }
}

void Tracer::sample_devices() {
  monitor_.tick();
  metric_sampler_.tick();
}

void Tracer::stop_sampling() {
  metric_sampler_.finish();
  monitor_.stop();
}

void Tracer::note_dropped_records() {
  size_t dropped = 0;
  cupti_.cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
  if (dropped) spool_.note_now("dropped", std::to_string(dropped));
}

void Tracer::restate() {
  monitor_.restate();
  if (started_ && memory_log_) memory_log_->restate();
}

void Tracer::flush_logs() {
  if (stacks()) stacks()->flush();
  if (memory_log_) memory_log_->flush();
  if (call_log_) call_log_->flush();
}

void Tracer::flush_finished() {
  if (!started_) return;
  flush_logs();
  cupti_.cuptiActivityFlushAll(0);
  for (const Loan& loan : buffers_.overdue()) read_ahead(loan);
  note_dropped_records();
}

void Tracer::flush_unfinished() {
  if (!started_) return;
  flush_logs();
  cupti_.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  note_dropped_records();
}

void Tracer::flush_everything() {
  if (!started_) return;
  flush_unfinished();
  // A process that merely loads the driver, as Open MPI's daemon does, gets no records and has none to lose.
  if (has_context_) look_for_rival();
  if (stacks()) stacks()->finish();
}

// A profiler inside the program can take the buffer callbacks over without any error.
// Ask for records of the devices and see whether they still come here.
void Tracer::look_for_rival() {
  uint64_t returned = buffers_returned_;
  cupti_.cuptiActivityEnableAndDump(CUPTI_ACTIVITY_KIND_DEVICE);
  cupti_.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  if (buffers_returned_ == returned) spool_.note("rival", "");
}

}  // namespace cudaprof
