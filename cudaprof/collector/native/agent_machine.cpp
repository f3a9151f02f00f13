// What the agent tells of its host: the driver, CUPTI and the devices.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "agent.h"

// The driver's names have versions, which cuda.h adds by macros.
#define NAME_OF(function) #function
#define CALL(function, ...) call<decltype(function)>(NAME_OF(function), __VA_ARGS__)

namespace cudaprof::agent {
namespace {

struct Attribute {
  const char* name;
  int key;
};
constexpr Attribute ATTRIBUTES[] = {
#include "attributes.inc"
};

template <typename Function, typename... Arguments>
bool call(const char* name, Arguments... arguments) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  auto* function = reinterpret_cast<Function*>(driver ? dlsym(driver, name) : nullptr);
  return function && function(arguments...) == CUDA_SUCCESS;
}

}  // namespace

// Prints the driver's CUDA version or 0, and then the path of a CUPTI that it can serve.
int probe() {
  int version = 0;
  if (!CALL(cuDriverGetVersion, &version)) version = 0;
  printf("%d\n", version);
  if (const char* chosen = getenv("CUDAPROF_CUPTI")) return puts(chosen), 0;
  std::string toolkit = getenv("CUDA_HOME") ? getenv("CUDA_HOME") : "/usr/local/cuda";
  for (int major : {13, 12})
    for (const std::string& folder : {toolkit + "/lib64/", toolkit + "/extras/CUPTI/lib64/", std::string()}) {
      if (version && major > version / 1000) continue;
      void* cupti = dlopen((folder + "libcupti.so." + std::to_string(major)).c_str(), RTLD_LAZY);
      if (Dl_info found; cupti && dladdr(dlsym(cupti, "cuptiGetVersion"), &found)) return puts(found.dli_fname), 0;
    }
  return 0;
}

// A line for each: its identity, its attributes as NAME=NUMBER, a tab, and its name.
int devices() {
  int count = 0;
  if (!CALL(cuInit, 0) || !CALL(cuDeviceGetCount, &count)) return 0;
  for (int ordinal = 0; ordinal < count; ordinal++) {
    CUdevice device;
    CUuuid identity;
    char name[256] = "";
    size_t memory_bytes = 0;
    if (!CALL(cuDeviceGet, &device, ordinal) || !CALL(cuDeviceGetUuid, &identity, device)) continue;
    CALL(cuDeviceGetName, name, int(sizeof name), device);
    CALL(cuDeviceTotalMem, &memory_bytes, device);
    for (unsigned char byte : identity.bytes) printf("%02x", byte);
    for (const Attribute& attribute : ATTRIBUTES)
      if (int value; CALL(cuDeviceGetAttribute, &value, CUdevice_attribute(attribute.key), device))
        printf(" %s=%d", attribute.name, value);
    printf(" total_memory=%zu\t%s\n", memory_bytes, name);
  }
  return 0;
}

}  // namespace cudaprof::agent
