#include "nvml_library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <string>
#include <vector>

namespace cudaprof {
namespace {

constexpr int SUCCESS = 0;
constexpr int SM_CLOCK = 1, MEMORY_CLOCK = 2, GPU_SENSOR = 0;
constexpr unsigned INSTANT_POWER = 186;
// MPS allows 48 clients.
constexpr unsigned MOST_PROCESSES = 128;

template <typename Function>
bool bind_function(void* library, const char* symbol, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, symbol));
  return function != nullptr;
}

std::string uuid_text(const uint8_t (&uuid)[16]) {
  constexpr char DIGITS[] = "0123456789abcdef";
  std::string text;
  for (int at = 0; at < 16; at++) {
    if (at == 4 || at == 6 || at == 8 || at == 10) text += '-';
    text += {DIGITS[uuid[at] >> 4], DIGITS[uuid[at] & 15]};
  }
  return text;
}

}  // namespace

// An nvmlMemory_v2_t.
struct NvmlLibrary::Memory {
  unsigned version = sizeof(Memory) | 2 << 24;
  int64_t total_bytes, reserved_bytes, free_bytes, used_bytes;
};

// An nvmlProcessInfo_t.
struct NvmlLibrary::Process {
  unsigned pid;
  int64_t used_bytes;  // -1 where the driver does not say, as under WSL.
  unsigned gpu_instance, compute_instance;
};

// An nvmlFieldValue_t.
struct NvmlLibrary::Field {
  unsigned id, scope;
  int64_t time_us, latency_us;
  int type, result;
  int32_t value, rest_of_value;
};

std::optional<NvmlLibrary> NvmlLibrary::load() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  NvmlLibrary nvml;
  int (*start)() = nullptr;
  bool is_bound = library && bind_function(library, "nvmlInit_v2", start) &&
                  bind_function(library, "nvmlDeviceGetHandleByUUID", nvml.get_device_) &&
                  bind_function(library, "nvmlDeviceGetMemoryInfo_v2", nvml.get_memory_) &&
                  bind_function(library, "nvmlDeviceGetComputeRunningProcesses_v2", nvml.get_processes_) &&
                  bind_function(library, "nvmlDeviceGetClockInfo", nvml.get_clock_) &&
                  bind_function(library, "nvmlDeviceGetTemperature", nvml.get_temperature_) &&
                  bind_function(library, "nvmlDeviceGetCurrentClocksThrottleReasons", nvml.get_clock_reasons_) &&
                  bind_function(library, "nvmlDeviceGetPowerUsage", nvml.get_mean_power_) &&
                  bind_function(library, "nvmlDeviceGetFieldValues", nvml.get_fields_);
  dlerror();  // The program must not find our error as its own.
  if (!is_bound || start() != SUCCESS) return {};
  return nvml;
}

NvmlDevice* NvmlLibrary::device(const uint8_t (&uuid)[16]) const {
  for (const char* prefix : {"GPU-", "MIG-"})
    if (NvmlDevice* device; get_device_((prefix + uuid_text(uuid)).c_str(), &device) == SUCCESS) return device;
  return nullptr;
}

std::optional<MemoryReading> NvmlLibrary::memory(NvmlDevice* device) const {
  Memory memory{};
  if (get_memory_(device, &memory) != SUCCESS) return {};
  return MemoryReading{memory.used_bytes, memory.total_bytes - memory.reserved_bytes, own_bytes(device)};
}

StateReading NvmlLibrary::state(NvmlDevice* device) const {
  StateReading state;
  if (get_clock_(device, SM_CLOCK, &state.sm_clock_mhz) != SUCCESS) state.sm_clock_mhz = -1;
  if (get_clock_(device, MEMORY_CLOCK, &state.memory_clock_mhz) != SUCCESS) state.memory_clock_mhz = -1;
  if (get_temperature_(device, GPU_SENSOR, &state.celsius) != SUCCESS) state.celsius = -1;
  if (get_clock_reasons_(device, &state.clock_reasons) != SUCCESS) state.clock_reasons = -1;
  state.milliwatts = milliwatts(device);
  return state;
}

// The usual figure is a mean over the last second on newer GPUs, which would lag behind the kernels.
int32_t NvmlLibrary::milliwatts(NvmlDevice* device) const {
  Field power{};
  power.id = INSTANT_POWER;
  if (get_fields_(device, 1, &power) == SUCCESS && power.result == SUCCESS) return power.value;
  return get_mean_power_(device, &power.value) == SUCCESS ? power.value : -1;
}

int64_t NvmlLibrary::own_bytes(NvmlDevice* device) const {
  std::vector<Process> processes(MOST_PROCESSES);
  unsigned count = processes.size();
  if (get_processes_(device, &count, processes.data()) != SUCCESS) return -1;
  processes.resize(count);
  for (const Process& process : processes)
    if (process.pid == unsigned(getpid())) return process.used_bytes;
  // In a container, some drivers give the host's numbers. This process uses the device, so a single one is this one.
  return processes.size() == 1 ? processes[0].used_bytes : -1;
}

}  // namespace cudaprof
