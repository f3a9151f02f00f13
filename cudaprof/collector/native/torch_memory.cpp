#include "torch_memory.h"

#include <dlfcn.h>
#include <pthread.h>

#include "guarded.h"
#include "imports.h"

namespace cudaprof {
namespace {

constexpr char ALLOCATOR_LIBRARY[] = "libc10_cuda.so";
constexpr char REPORT_BLOCK[] = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
constexpr char REPORT_FAILURE[] = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";

// A c10::Device.
struct TorchDevice {
  int8_t type;
  uint8_t index;
};

// Null in a forked child, which inherits the redirection but records nothing.
std::atomic<MemoryLog*> memory_log{nullptr};
void (*report_block)(void* address, int64_t bytes, size_t allocated, size_t reserved, TorchDevice device);
void (*report_failure)(int64_t bytes, size_t allocated, size_t reserved, TorchDevice device);

// Both run under the allocator's lock. `bytes` is negative for a free.
void on_block(void* address, int64_t bytes, size_t allocated, size_t reserved, TorchDevice device) {
  if (MemoryLog* log = memory_log) {
    Block block{uint64_t(address), std::abs(bytes), device.index, format::MemoryKind::Tensor};
    guarded([&] { bytes < 0 ? log->note_freed(block) : log->note_allocated(block); });
  }
  report_block(address, bytes, allocated, reserved, device);
}

void on_failure(int64_t bytes, size_t allocated, size_t reserved, TorchDevice device) {
  if (MemoryLog* log = memory_log)
    guarded([&] { log->note_failure({0, bytes, device.index, format::MemoryKind::Tensor}, allocated, reserved); });
  report_failure(bytes, allocated, reserved, device);
}

}  // namespace

bool follow_tensors(MemoryLog& log) {
  if (memory_log) return true;
  if (void* library = dlopen(ALLOCATOR_LIBRARY, RTLD_LAZY | RTLD_NOLOAD)) {
    report_block = reinterpret_cast<decltype(report_block)>(dlsym(library, REPORT_BLOCK));
    report_failure = reinterpret_cast<decltype(report_failure)>(dlsym(library, REPORT_FAILURE));
  }
  dlerror();  // The program must not find our error as its own.
  if (!report_block || !redirect_import(ALLOCATOR_LIBRARY, REPORT_BLOCK, reinterpret_cast<void*>(on_block)))
    return false;
  if (report_failure) redirect_import(ALLOCATOR_LIBRARY, REPORT_FAILURE, reinterpret_cast<void*>(on_failure));
  memory_log = &log;
  pthread_atfork(nullptr, nullptr, [] { memory_log = nullptr; });
  return true;
}

}  // namespace cudaprof
