// Stands in for NVML. Its GPU has 1,000 bytes for programs, of which 700 are in use. DOUBLE_PROCESSES has a letter for
// each process on it: "s" for the caller itself, with 300 bytes, and "o" for another number, with 200.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

struct Memory {
  unsigned version;
  uint64_t total, reserved, free, used;
};
struct Process {
  unsigned pid;
  uint64_t bytes;
  unsigned gpu_instance, compute_instance;
};

struct Field {
  unsigned id, scope;
  int64_t time, latency;
  int type, result;
  uint64_t value;
};

static unsigned setting(const char* name, unsigned unset) { return getenv(name) ? atoi(getenv(name)) : unset; }

extern "C" {
int nvmlDeviceGetClockInfo(void*, int clock, unsigned* mhz) {
  return *mhz = clock == 1 ? setting("DOUBLE_SM_CLOCK", 1980) : 2619, 0;
}
int nvmlDeviceGetCurrentClocksThrottleReasons(void*, uint64_t* bits) { return *bits = setting("DOUBLE_THROTTLING", 0), 0; }
int nvmlDeviceGetTemperature(void*, int, unsigned*) { return 3; }  // Not supported.
int nvmlDeviceGetPowerUsage(void*, unsigned* milliwatts) { return *milliwatts = 100'000, 0; }
int nvmlDeviceGetFieldValues(void*, int, Field* field) { return field->result = field->id != 186, field->value = 250'500, 0; }
int nvmlInit_v2() { return 0; }
int nvmlDeviceGetHandleByUUID(const char* uuid, const void** device) {
  *device = "the device";
  return strcmp(uuid, "GPU-00000000-0000-0000-0000-000000000000") != 0;
}
int nvmlDeviceGetMemoryInfo_v2(void*, Memory* memory) {
  if (memory->version != (sizeof(Memory) | 2 << 24)) return 25;
  *memory = {memory->version, 1050, 50, 300, 700};
  return 0;
}
int nvmlDeviceGetComputeRunningProcesses_v2(void*, unsigned* count, Process* processes) {
  const char* letters = getenv("DOUBLE_PROCESSES") ?: "s";
  *count = strlen(letters);
  for (unsigned at = 0; at < *count; at++)
    processes[at] = letters[at] == 's' ? Process{unsigned(getpid()), 300} : Process{getpid() + 1 + at, 200};
  return 0;
}
}
