// Samples the devices that the process uses: their clocks, power and temperature, and their memory. The last shows
// what the process's allocations do not: its contexts and code, and other processes.
#pragma once
#include <array>

#include "gate.h"
#include "nvml_library.h"

namespace cudaprof {

class DeviceMonitor {
 public:
  static constexpr int64_t TICK_NS = 100'000'000;

  DeviceMonitor(const Settings& settings, Spool& spool, const Gate& gate)
      : settings_(settings), spool_(spool), gate_(gate) {}

  // Says that the process uses this device.
  void watch(uint8_t ordinal);
  // To be called every `TICK_NS`, from a thread of its own, since NVML may take long to answer.
  void tick();
  // The next readings are written even if they have not changed, as a new segment needs.
  void restate() { must_restate_ = true; }
  // Takes a sample now. Returns -1 if there is none.
  int64_t free_bytes(uint8_t ordinal);
  // Waits for a sample that is being taken, and takes no more: NVML must not be in use while the process unloads it.
  void stop();

 private:
  struct Device {
    std::atomic<bool> is_claimed{false}, is_watched{false};
    uint8_t uuid[16];
    // Null if NVML does not know the device, and absent until it has been asked.
    std::optional<NvmlDevice*> handle;
    MemoryReading last{};
  };
  NvmlDevice* handle_of(Device& device);
  void sample_state(uint8_t ordinal, NvmlDevice* handle);
  std::optional<MemoryReading> sample_memory(uint8_t ordinal, NvmlDevice* handle);

  const Settings& settings_;
  Spool& spool_;
  const Gate& gate_;
  std::array<Device, 256> devices_;
  std::atomic<bool> must_restate_{false};
  std::mutex mutex_;
  bool has_loaded_ = false;
  std::optional<NvmlLibrary> nvml_;
};

}  // namespace cudaprof
