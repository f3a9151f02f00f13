#include "device_monitor.h"

#include <utility>

#include "driver_library.h"
#include "endings.h"

namespace cudaprof {

void DeviceMonitor::watch(uint8_t ordinal) {
  Device& device = devices_[ordinal];
  if (device.is_claimed.exchange(true)) return;
  DriverLibrary driver;
  driver.load();
  device.is_watched = driver.cuDeviceGetUuid_v2(reinterpret_cast<CUuuid*>(device.uuid), ordinal) == CUDA_SUCCESS;
}

void DeviceMonitor::tick() {
  if (!gate_.is_open()) return;
  std::lock_guard lock(mutex_);
  if (must_restate_.exchange(false))
    for (Device& device : devices_) device.last = {};
  for (size_t ordinal = 0; ordinal < devices_.size(); ordinal++) {
    NvmlDevice* handle = handle_of(devices_[ordinal]);
    if (!handle) continue;
    sample_state(ordinal, handle);
    if (settings_.memory) sample_memory(ordinal, handle);
  }
}

int64_t DeviceMonitor::free_bytes(uint8_t ordinal) {
  std::lock_guard lock(mutex_);
  NvmlDevice* handle = handle_of(devices_[ordinal]);
  if (!handle) return -1;
  std::optional<MemoryReading> reading = sample_memory(ordinal, handle);
  return reading ? reading->total_bytes - reading->used_bytes : -1;
}

void DeviceMonitor::stop() {
  std::lock_guard lock(mutex_);
  has_loaded_ = true;
  nvml_.reset();
}

// Null unless the device is watched, and NVML knows it.
NvmlDevice* DeviceMonitor::handle_of(Device& device) {
  if (!device.is_watched) return nullptr;
  if (!std::exchange(has_loaded_, true)) {
    nvml_ = NvmlLibrary::load();
    stop_sampling_at_exit();
  }
  if (!nvml_) return nullptr;
  if (!device.handle) device.handle = nvml_->device(device.uuid);
  return *device.handle;
}

void DeviceMonitor::sample_state(uint8_t ordinal, NvmlDevice* handle) {
  StateReading state = nvml_->state(handle);
  Batch batch;
  batch.add(format::Kind::DeviceState, format::DeviceState{now_ns(), state.clock_reasons, state.sm_clock_mhz,
                                                           state.memory_clock_mhz, state.milliwatts, state.celsius,
                                                           ordinal});
  spool_.append(batch);
}

std::optional<MemoryReading> DeviceMonitor::sample_memory(uint8_t ordinal, NvmlDevice* handle) {
  Device& device = devices_[ordinal];
  std::optional<MemoryReading> reading = nvml_->memory(handle);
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
