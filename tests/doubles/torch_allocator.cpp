// Stands in for PyTorch's caching allocator, libc10_cuda.so, and with -DPROFILER for libc10.so, to which it reports.
#include <cstdint>
#include <cstdio>

#include "cuda_double.h"

namespace c10 {
struct Device {
  int8_t type, index;
};
void reportMemoryUsageToProfiler(void* address, int64_t bytes, size_t allocated, size_t reserved, Device device);
void reportOutOfMemoryToProfiler(int64_t bytes, size_t allocated, size_t reserved, Device device);
}  // namespace c10

#ifdef PROFILER
void c10::reportMemoryUsageToProfiler(void*, int64_t bytes, size_t, size_t, Device) { printf("profiler %ld\n", bytes); }
void c10::reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device) { puts("profiler failure"); }
#else
static size_t allocated, reserved;
constexpr c10::Device GPU{1, 0};

extern "C" {
void import(long, long) {}
void segment(long address, long bytes) {
  double_allocate("device", address, bytes);
  if (address) reserved += bytes;
}
// Negative bytes free it.
void tensor(long address, long bytes) {
  c10::reportMemoryUsageToProfiler(reinterpret_cast<void*>(address), bytes, allocated += bytes, reserved, GPU);
}
void failure(long bytes, long) { c10::reportOutOfMemoryToProfiler(bytes, allocated, reserved, GPU); }
}
#endif
