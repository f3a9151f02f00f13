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

class NvmlLibrary {
 public:
  // Absent if there is no NVML, or it does not start.
  static std::optional<NvmlLibrary> load();

  // Null if NVML does not know a GPU or MIG instance with this UUID.
  NvmlDevice* device(const uint8_t (&uuid)[16]) const;
  std::optional<MemoryReading> memory(NvmlDevice* device) const;

 private:
  struct Memory;
  struct Process;
  int64_t own_bytes(NvmlDevice* device) const;

  int (*get_device_)(const char* uuid, NvmlDevice**) = nullptr;
  int (*get_memory_)(NvmlDevice*, Memory*) = nullptr;
  int (*get_processes_)(NvmlDevice*, unsigned* count, Process*) = nullptr;
};

}  // namespace cudaprof
