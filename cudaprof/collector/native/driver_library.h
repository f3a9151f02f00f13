// The few functions of the driver that the collector calls itself. One that the driver lacks is null.
#pragma once
#include <cuda.h>
#include <dlfcn.h>

namespace cudaprof {

#define CUDAPROF_DRIVER_FUNCTIONS(X) \
  X(cuCtxGetDevice)                  \
  X(cuCtxSynchronize)                \
  X(cuDeviceGetUuid_v2)              \
  X(cuFuncGetAttribute)              \
  X(cuGraphChildGraphNodeGetGraph)   \
  X(cuGraphGetNodes)                 \
  X(cuGraphMemAllocNodeGetParams)    \
  X(cuGraphMemFreeNodeGetParams)     \
  X(cuGraphNodeGetType)              \
  X(cuKernelGetAttribute)            \
  X(cuStreamIsCapturing)

struct DriverLibrary {
#define X(function) decltype(&::function) function = nullptr;
  CUDAPROF_DRIVER_FUNCTIONS(X)
#undef X

  // The program must have loaded the driver.
  void load() {
    void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
#define X(function) function = reinterpret_cast<decltype(function)>(dlsym(driver, #function));
    CUDAPROF_DRIVER_FUNCTIONS(X)
#undef X
    dlerror();  // The program must not find our error as its own.
  }
};

}  // namespace cudaprof
