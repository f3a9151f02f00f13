// NVML, which comes with the driver. It is loaded at run time, and the little that we use of it is declared here.
#pragma once
#include <cstdint>
#include <optional>

namespace cudaprof {

struct NvmlDevice;

struct MemoryReading {
  int64_t used_bytes, total_bytes;
  // -1 if this process cannot be told from the others.
  int64_t process_bytes;
};

// A figure that the GPU does not give is -1.
struct StateReading {
  int32_t sm_clock_mhz, memory_clock_mhz, milliwatts, celsius;
  // NVML's bits for why the clocks are not at their highest.
  int64_t clock_reasons;
};

class NvmlLibrary {
 public:
  // Absent if there is no NVML, or it does not start.
  static std::optional<NvmlLibrary> load();

  // Null if NVML does not know a GPU or MIG instance with this UUID.
  NvmlDevice* device(const uint8_t (&uuid)[16]) const;
  std::optional<MemoryReading> memory(NvmlDevice* device) const;
  StateReading state(NvmlDevice* device) const;

 private:
  struct Memory;
  struct Process;
  struct Field;
  int32_t milliwatts(NvmlDevice* device) const;
  int64_t own_bytes(NvmlDevice* device) const;

  int (*get_device_)(const char* uuid, NvmlDevice**) = nullptr;
  int (*get_memory_)(NvmlDevice*, Memory*) = nullptr;
  int (*get_processes_)(NvmlDevice*, unsigned* count, Process*) = nullptr;
  int (*get_clock_)(NvmlDevice*, int clock, int32_t* mhz) = nullptr;
  int (*get_temperature_)(NvmlDevice*, int sensor, int32_t* celsius) = nullptr;
  int (*get_clock_reasons_)(NvmlDevice*, int64_t* reasons) = nullptr;
  int (*get_mean_power_)(NvmlDevice*, int32_t* milliwatts) = nullptr;
  int (*get_fields_)(NvmlDevice*, int count, Field*) = nullptr;
};

}  // namespace cudaprof
