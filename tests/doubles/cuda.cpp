// Stands in for both the driver and CUPTI, so that the real collector can be tested with no GPU.
// It follows what CUPTI was seen to do: a record gets its kind only once its work has finished, an ordinary flush
// returns only buffers without unfinished records, and a forced flush returns those too, without times.
#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cuda_double.h"

namespace {

struct Unfinished {
  CUpti_Activity* record;
  CUpti_ActivityKind kind;
  uint64_t *start, *end, start_ns, end_ns;
};
struct Buffer {
  uint8_t* bytes;
  size_t size, used = 0;
  bool closed = false;
  std::vector<Unfinished> unfinished;
};

std::recursive_mutex& mutex = *new std::recursive_mutex;
std::list<Buffer>& buffers = *new std::list<Buffer>;
std::set<int>&kinds = *new std::set<int>, &traced_calls = *new std::set<int>;
std::atomic<bool> callbacks[CUPTI_CB_DOMAIN_SIZE][2048];
CUpti_BuffersCallbackRequestFunc request;
CUpti_BuffersCallbackCompleteFunc complete;
CUpti_CallbackFunc subscriber;
void* subscriber_data;
std::atomic<uint32_t> last_correlation;
// Of the driver call that this thread is in. The runtime call around it shares it.
thread_local uint32_t own_correlation;
// A node's handle is its id. `double_launch_graph` runs the nodes captured since it last ran, or else the same again.
uint64_t last_node;
std::vector<uint64_t> captured_nodes, instantiated_nodes;
// The nodes that allocate and free, of the one graph that has any. A free has no bytes.
std::map<CUgraphNode, CUDA_MEM_ALLOC_NODE_PARAMS> memory_nodes;
const CUstream CAPTURING_STREAM = CUstream(9);
uint64_t gpu_free_ns;
size_t dropped;
bool faulted;
// Of the kernels that are launched from now on. A function's handle holds both.
int registers = 64, static_shared_bytes = 1024;

const char* const CALLS[] = {nullptr,           "cudaLaunchKernel_v7000",      "cudaMemcpy_v3020",
                             "cudaMemset_v3020", "cudaDeviceSynchronize_v3020", "cudaGraphLaunch_v10000",
                             "cudaGetDevice_v3020"};
enum Call { LAUNCH = 1, MEMCPY, MEMSET, SYNCHRONIZE, GRAPH_LAUNCH, GET_DEVICE };
const std::pair<CUpti_CallbackId, const char*> DRIVER_CALLS[] = {
    {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, "cuLaunchKernel"},
    {CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoD_v2, "cuMemcpyHtoD_v2"},
    {CUPTI_DRIVER_TRACE_CBID_cuMemsetD8_v2, "cuMemsetD8_v2"},
    {CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, "cuCtxSynchronize"},
    {CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, "cuGraphLaunch"}};

int setting(const char* name, int unset) { return getenv(name) ? atoi(getenv(name)) : unset; }

uint64_t now() {
  static const clockid_t clock = setting("DOUBLE_CLOCK", CLOCK_REALTIME);
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000ULL + time.tv_nsec;
}

size_t size_of(CUpti_ActivityKind kind) {
  // Longer than the collector's own view of them, as newer versions of the records are.
  return kind == CUPTI_ACTIVITY_KIND_RUNTIME ? sizeof(CUpti_ActivityAPI) : 256;
}

void flush(bool forced) {
  for (auto buffer = buffers.begin(); buffer != buffers.end();) {
    buffer->closed = true;
    std::vector<Unfinished> left;
    for (Unfinished& work : buffer->unfinished) {
      bool finished = !faulted && work.end_ns <= now();
      if (finished) *work.start = work.start_ns, *work.end = work.end_ns;
      if (finished || forced)
        work.record->kind = work.kind;
      else
        left.push_back(work);
    }
    buffer->unfinished = left;
    if (!left.empty()) {
      ++buffer;
      continue;
    }
    complete(nullptr, 0, buffer->bytes, buffer->size, buffer->used);
    buffer = buffers.erase(buffer);
  }
}

template <typename Record>
Record* reserve(CUpti_ActivityKind kind) {
  if (!buffers.empty() && buffers.back().used + size_of(kind) > buffers.back().size) flush(false);
  if (buffers.empty() || buffers.back().closed) {
    size_t most;
    Buffer& buffer = buffers.emplace_back();
    request(&buffer.bytes, &buffer.size, &most);
  }
  Buffer& buffer = buffers.back();
  auto* record = reinterpret_cast<Record*>(buffer.bytes + buffer.used);
  buffer.used += size_of(kind);
  if (record->kind != CUPTI_ACTIVITY_KIND_INVALID) abort();  // The collector promised zeroed buffers.
  return record;
}

template <typename Record>
Record* enqueue(CUpti_ActivityKind kind, uint64_t duration_ns) {
  uint64_t start_ns = std::max(now(), gpu_free_ns);
  gpu_free_ns = start_ns + duration_ns;
  static Record untraced;
  if (!kinds.count(kind)) return &untraced;
  Record* record = reserve<Record>(kind);
  auto* times = reinterpret_cast<uint64_t*>(reinterpret_cast<char*>(record) + offsetof(Record, start));
  buffers.back().unfinished.push_back({(CUpti_Activity*)record, kind, times, times + 1, start_ns, gpu_free_ns});
  record->streamId = 7;
  return record;
}

template <typename Work>
int call(Call id, Work work) {
  uint64_t start_ns = now();
  std::unique_lock lock(mutex);
  uint32_t correlation = own_correlation ?: ++last_correlation;
  work(correlation, lock);
  int result = faulted ? 700 : 0;
  if (kinds.count(CUPTI_ACTIVITY_KIND_RUNTIME) || traced_calls.count(id))
    *reserve<CUpti_ActivityAPI>(CUPTI_ACTIVITY_KIND_RUNTIME) = {
        CUPTI_ACTIVITY_KIND_RUNTIME, id, start_ns, now(), uint32_t(getpid()), uint32_t(syscall(SYS_gettid)),
        correlation,                 uint32_t(result)};
  return result;
}

void kernel(const char* name, uint64_t duration_ns, uint32_t correlation, uint32_t graph, uint64_t node = 0) {
  auto* record = enqueue<CUpti_ActivityKernel9>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, duration_ns);
  // CUPTI owns its names. A Python program's are freed before the last records are read.
  static auto& names = *new std::set<std::string, std::less<>>;
  auto kept = names.find(name);
  record->name = (kept != names.end() ? kept : names.insert(name).first)->c_str();
  double_sample(record->name, gpu_free_ns - duration_ns, duration_ns);
  record->correlationId = correlation;
  record->contextId = 1;
  record->graphId = graph;
  record->graphNodeId = node;
  record->gridX = 40, record->gridY = 3, record->gridZ = 2;
  record->blockX = 32, record->blockY = 4, record->blockZ = 1;
  record->registersPerThread = std::max(registers, setting("DOUBLE_LEAST_REGISTERS", 16));
  record->staticSharedMemory = static_shared_bytes, record->dynamicSharedMemory = 2048;
}

void dump_device() {
  if (getenv("DOUBLE_NO_CONTEXT")) return;
  auto* device = reserve<CUpti_ActivityDevice4>(CUPTI_ACTIVITY_KIND_DEVICE);
  device->kind = CUPTI_ACTIVITY_KIND_DEVICE;
  device->name = "Test Double";
  device->uuid.bytes[15] = setting("DOUBLE_GPU", 0);
  device->isCudaVisible = 1;
  device->computeCapabilityMajor = 9;
  device->numMultiprocessors = 132;
}

void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (callbacks[domain][id]) subscriber(subscriber_data, domain, id, data);
}

template <typename Work>
void driver_call(CUpti_CallbackId id, const char* function, const char* symbol, const void* parameters, Work work,
                 CUresult result = CUDA_SUCCESS) {
  uint64_t kept;
  CUpti_CallbackData data{CUPTI_API_ENTER, function, parameters, &result, symbol, CUcontext(1), 1, &kept};
  data.correlationId = own_correlation = ++last_correlation;
  notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  work();
  data.callbackSite = CUPTI_API_EXIT;
  notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  own_correlation = 0;
}

template <typename Work>
CUresult call_through_driver(CUpti_CallbackId driver_id, Call id, Work work) {
  int result;
  driver_call(driver_id, "", nullptr, nullptr, [&] { result = call(id, work); });
  return CUresult(result);
}

uint64_t make_node(uint64_t original) {
  CUpti_GraphData graph{};
  graph.node = CUgraphNode(++last_node);
  graph.originalNode = CUgraphNode(original);
  CUpti_ResourceData resource{};
  resource.resourceDescriptor = &graph;
  notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &resource);
  if (original) notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, &resource);
  return last_node;
}

}  // namespace

extern "C" {

CUresult cuDriverGetVersion(int* version) {
  *version = setting("DOUBLE_DRIVER", 13000);
  return *version ? CUDA_SUCCESS : CUDA_ERROR_STUB_LIBRARY;
}
CUresult cuInit(unsigned) {
  if (const char* path = getenv("CUDA_INJECTION64_PATH"))
    reinterpret_cast<int (*)()>(dlsym(dlopen(path, RTLD_NOW), "InitializeInjection"))();
  notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, nullptr);
  CUpti_ResourceData made{CUcontext(1)};
  if (!getenv("DOUBLE_NO_CONTEXT")) notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED, &made);
  std::lock_guard lock(mutex);
  if (kinds.count(CUPTI_ACTIVITY_KIND_DEVICE)) dump_device();
  return CUDA_SUCCESS;
}
CUresult cuGetProcAddress_v2(const char* name, void** function, int, cuuint64_t, CUdriverProcAddressQueryResult*) {
  void* self = dlopen("libcuda.so.1", RTLD_NOW);
  *function = dlsym(self, (name + std::string("_v2")).c_str()) ?: dlsym(self, name);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetCount(int* count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int, CUdevice) { return strcpy(name, "Test Double"), CUDA_SUCCESS; }
CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice) { return *bytes = size_t(8) << 30, CUDA_SUCCESS; }
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice) {
  *uuid = {};
  uuid->bytes[15] = setting("DOUBLE_GPU", 0);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return *value = setting("DOUBLE_MAJOR", 9), CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return *value = 0, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return *value = 132, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
      return *value = 32, CUDA_SUCCESS;
    default:
      return CUDA_ERROR_INVALID_VALUE;
  }
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? uintptr_t(function) & 0xFF : uintptr_t(function) >> 8;
  return getenv("DOUBLE_NO_ATTRIBUTES") ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice* device) { return *device = 0, CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuMemAlloc_v2(CUdeviceptr*, size_t) { return CUDA_SUCCESS; }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return *status = CUstreamCaptureStatus(stream == CAPTURING_STREAM), CUDA_SUCCESS;
}
CUresult cuGraphGetNodes(CUgraph, CUgraphNode* nodes, size_t* count) {
  for (const auto& [node, parameters] : memory_nodes)
    if (nodes) *nodes++ = node;
  return *count = memory_nodes.size(), CUDA_SUCCESS;
}
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return *type = memory_nodes[node].bytesize ? CU_GRAPH_NODE_TYPE_MEM_ALLOC : CU_GRAPH_NODE_TYPE_MEM_FREE, CUDA_SUCCESS;
}
CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  return *parameters = memory_nodes[node], CUDA_SUCCESS;
}
CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* address) {
  return *address = memory_nodes[node].dptr, CUDA_SUCCESS;
}
CUresult cuMemsetD8_v2(CUdeviceptr, unsigned char, size_t bytes) {
  return call_through_driver(CUPTI_DRIVER_TRACE_CBID_cuMemsetD8_v2, MEMSET, [&](uint32_t correlation, auto&) {
    auto* record = enqueue<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET, 500);
    record->bytes = bytes, record->correlationId = correlation, record->memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  });
}
CUresult cuCtxSynchronize() {
  return call_through_driver(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, SYNCHRONIZE, [](uint32_t, auto& lock) {
    lock.unlock();
    while (now() < gpu_free_ns) usleep(100);
    lock.lock();
  });
}

void double_launch(const char* name, uint64_t duration_ns) {
  cuLaunchKernel_params given{CUfunction(uintptr_t(static_shared_bytes << 8 | registers)), 40, 3, 2, 32, 4, 1, 2048};
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, "cuLaunchKernel", name, &given, [&] {
    double_count(duration_ns);
    call(LAUNCH, [&](uint32_t correlation, auto&) { kernel(name, duration_ns, correlation, 0); });
  });
}
void double_variant(int new_registers, int new_static_shared_bytes) {
  registers = new_registers;
  static_shared_bytes = new_static_shared_bytes;
}
void double_instantiate(uint64_t flags) {
  CUgraphExec made = CUgraphExec(2);
  cuGraphInstantiateWithFlags_params given{&made, nullptr, flags};
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags, "", nullptr, &given, [] {});
}
void double_update_graph() {
  cuGraphExecUpdate_v2_params given{CUgraphExec(2)};
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate_v2, "", nullptr, &given, [] {});
}
void double_load_module(const char* path) {
  std::ifstream file(path);
  std::string cubin(std::istreambuf_iterator<char>(file), {});
  CUpti_ModuleResourceData module{1, cubin.size(), cubin.data()};
  CUpti_ResourceData resource{};
  resource.resourceDescriptor = &module;
  notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &resource);
}
void double_capture(const char* name) {
  cuLaunchKernel_params given{nullptr, 40, 3, 2, 32, 4, 1, 2048};
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2, "", nullptr, nullptr, [] {});
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, "cuLaunchKernel", name, &given,
              [] { captured_nodes.push_back(make_node(0)); });
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, "", nullptr, nullptr, [] {});
}
void double_launch_graph(const char* name, int nodes) {
  if (!captured_nodes.empty()) instantiated_nodes.clear();
  for (uint64_t node : std::exchange(captured_nodes, {})) instantiated_nodes.push_back(make_node(node));
  cuGraphLaunch_params given{CUgraphExec(2)};
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, "cuGraphLaunch", nullptr, &given, [&] {
    call(GRAPH_LAUNCH, [&](uint32_t correlation, auto&) {
      for (size_t at = 0; at < size_t(nodes); at++)
        kernel(name, 1000, correlation, 2, at < instantiated_nodes.size() ? instantiated_nodes[at] : 0);
    });
  });
}
void double_copy(size_t bytes) {
  call_through_driver(CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoD_v2, MEMCPY, [&](uint32_t correlation, auto&) {
    auto* record = enqueue<CUpti_ActivityMemcpy5>(CUPTI_ACTIVITY_KIND_MEMCPY, bytes / 8);
    record->bytes = bytes, record->correlationId = correlation, record->copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
    record->srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE, record->dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  });
}
void double_migrate(size_t bytes) {
  std::lock_guard lock(mutex);
  auto* record = enqueue<CUpti_ActivityUnifiedMemoryCounter2>(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, 900);
  record->value = bytes, record->counterKind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH;
}
void double_allocate(const char* kind, uint64_t address, size_t bytes) {
  static const std::map<std::string, CUpti_CallbackId> ids = {{"device", CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2},
                                                              {"pinned", CUPTI_DRIVER_TRACE_CBID_cuMemHostAlloc},
                                                              {"managed", CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged},
                                                              {"pool", CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync},
                                                              {"mapped", CUPTI_DRIVER_TRACE_CBID_cuMemCreate}};
  CUmemAllocationProp on_device{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  // The other calls' arguments begin like these.
  cuMemCreate_params given{reinterpret_cast<CUmemGenericAllocationHandle*>(&address), bytes, &on_device};
  driver_call(ids.at(kind), "", nullptr, &given, [] {}, address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
}
void double_capture_memory(uint64_t address, size_t bytes) {
  cuMemAllocAsync_params allocating{reinterpret_cast<CUdeviceptr*>(&address), bytes, CAPTURING_STREAM};
  cuMemFreeAsync_params freeing{address, CAPTURING_STREAM};
  auto add_node = [&] {
    CUDA_MEM_ALLOC_NODE_PARAMS& node = memory_nodes[CUgraphNode(make_node(0))];
    node.dptr = address, node.bytesize = bytes;
  };
  if (bytes) return driver_call(CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync, "", nullptr, &allocating, add_node);
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync, "", nullptr, &freeing, add_node);
}
void double_free(uint64_t address) {
  cuMemFree_v2_params given{address};
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, "", nullptr, &given, [] {});
}
void double_map(uint64_t handle, uint64_t address) {
  cuMemMap_params given{address, 1, 0, handle};
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuMemMap, "", nullptr, &given, [] {});
}
void double_unmap(uint64_t address, size_t bytes) {
  cuMemUnmap_params given{address, bytes};
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuMemUnmap, "", nullptr, &given, [] {});
}
void double_reset() {
  CUpti_ResourceData resource{CUcontext(1)};
  notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &resource);
}
void double_get_device() {
  call(GET_DEVICE, [](uint32_t, auto&) {});
}
void double_profiler(bool start) {
  driver_call(start ? CUPTI_DRIVER_TRACE_CBID_cuProfilerStart : CUPTI_DRIVER_TRACE_CBID_cuProfilerStop,
              start ? "cuProfilerStart" : "cuProfilerStop", nullptr, nullptr, [] {});
}
void double_fault() { faulted = true; }
void double_drop(size_t records) { dropped += records; }
void double_hold_lock(unsigned milliseconds) {
  std::lock_guard lock(mutex);
  for (uint64_t until = now() + milliseconds * 1'000'000ULL; now() < until;) usleep(1000);
}
void double_rival_subscribes() { subscriber = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}; }
void double_rival_takes_buffers() {
  cuptiActivityRegisterCallbacks(
      [](uint8_t** buffer, size_t* size, size_t*) { *buffer = (uint8_t*)calloc(*size = 1 << 20, 1); },
      [](CUcontext, uint32_t, uint8_t* buffer, size_t, size_t) { free(buffer); });
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void* data) {
  if (subscriber) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  return subscriber = callback, subscriber_data = data, CUPTI_SUCCESS;
}
CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return callbacks[domain][id] = on, CUPTI_SUCCESS;
}
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  for (const auto& [driver_id, driver_name] : DRIVER_CALLS)
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id == driver_id) return *name = driver_name, CUPTI_SUCCESS;
  if (domain != CUPTI_CB_DOMAIN_RUNTIME_API || id >= std::size(CALLS)) return CUPTI_ERROR_INVALID_PARAMETER;
  return *name = CALLS[id], CUPTI_SUCCESS;
}
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc give, CUpti_BuffersCallbackCompleteFunc take) {
  std::lock_guard lock(mutex);
  return request = give, complete = take, CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  std::lock_guard lock(mutex);
  return kinds.insert(kind), CUPTI_SUCCESS;
}
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  std::lock_guard lock(mutex);
  return kinds.erase(kind), CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind) {
  std::lock_guard lock(mutex);
  return dump_device(), CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t) { return traced_calls.insert(id), CUPTI_SUCCESS; }
CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId, uint8_t) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  std::lock_guard lock(mutex);
  return flush(flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED), CUPTI_SUCCESS;
}
CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid, CUpti_Activity** record) {
  uint8_t* next = *record ? reinterpret_cast<uint8_t*>(*record) + size_of((*record)->kind) : buffer;
  if (next >= buffer + valid) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return (*record)->kind == CUPTI_ACTIVITY_KIND_INVALID ? CUPTI_ERROR_INVALID_KIND : CUPTI_SUCCESS;
}
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* count) {
  return *count = dropped, dropped = 0, CUPTI_SUCCESS;
}
CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig*, uint32_t) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute, size_t*, void*) { return CUPTI_SUCCESS; }
CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType) { return CUPTI_SUCCESS; }
CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) { return *id = uint64_t(node), CUPTI_SUCCESS; }
CUptiResult cuptiGetDeviceId(CUcontext, uint32_t* id) { return *id = 0, CUPTI_SUCCESS; }
CUptiResult cuptiGetTimestamp(uint64_t* timestamp) { return *timestamp = now(), CUPTI_SUCCESS; }
CUptiResult cuptiGetVersion(uint32_t* version) { return *version = CUPTI_API_VERSION, CUPTI_SUCCESS; }
CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  *text = result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES ? "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES" : "an error";
  return CUPTI_SUCCESS;
}
}
