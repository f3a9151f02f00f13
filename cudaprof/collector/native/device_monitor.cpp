#include "device_monitor.h"

#include <cuda.h>
#include <dlfcn.h>

#include <utility>

namespace cudaprof {

void DeviceMonitor::watch(uint8_t ordinal) {
  Device& device = devices_[ordinal];
  if (device.is_claimed.exchange(true)) return;
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  auto get_uuid = reinterpret_cast<CUresult (*)(void*, CUdevice)>(dlsym(driver, "cuDeviceGetUuid_v2"));
  device.is_watched = get_uuid && get_uuid(device.uuid, ordinal) == CUDA_SUCCESS;
}

void DeviceMonitor::tick() {
  if (!gate_.is_open()) return;
  for (size_t ordinal = 0; ordinal < devices_.size(); ordinal++) sample(ordinal);
}

int64_t DeviceMonitor::free_bytes(uint8_t ordinal) {
  std::optional<MemoryReading> reading = sample(ordinal);
  return reading ? reading->total_bytes - reading->used_bytes : -1;
}

void DeviceMonitor::stop() {
  std::lock_guard lock(mutex_);
  has_loaded_ = true;
  nvml_.reset();
}

std::optional<MemoryReading> DeviceMonitor::sample(uint8_t ordinal) {
  Device& device = devices_[ordinal];
  if (!device.is_watched) return {};
  std::lock_guard lock(mutex_);
  if (!std::exchange(has_loaded_, true)) nvml_ = NvmlLibrary::load();
  if (!nvml_) return {};
  if (!device.handle) device.handle = nvml_->device(device.uuid);
  if (!*device.handle) return {};

  std::optional<MemoryReading> reading = nvml_->memory(*device.handle);
  if (!reading) return {};
  if (reading->used_bytes != device.last.used_bytes || reading->process_bytes != device.last.process_bytes) {
    Batch batch;
    batch.add(format::Kind::DeviceMemory, format::DeviceMemory{now_ns(), reading->used_bytes, reading->total_bytes,
                                                               reading->process_bytes, ordinal});
    spool_.append(batch);
  }
  device.last = *reading;
  return reading;
}

}  // namespace cudaprof
