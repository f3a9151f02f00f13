#include "nvml_library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <string>
#include <vector>

namespace cudaprof {
namespace {

constexpr int SUCCESS = 0;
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

std::optional<NvmlLibrary> NvmlLibrary::load() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  NvmlLibrary nvml;
  int (*start)() = nullptr;
  bool is_bound = library && bind_function(library, "nvmlInit_v2", start) &&
                  bind_function(library, "nvmlDeviceGetHandleByUUID", nvml.get_device_) &&
                  bind_function(library, "nvmlDeviceGetMemoryInfo_v2", nvml.get_memory_) &&
                  bind_function(library, "nvmlDeviceGetComputeRunningProcesses_v2", nvml.get_processes_);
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
