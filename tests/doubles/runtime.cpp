// Stands in for the CUDA runtime that nvcc links into a program, so that `<<<…>>>` launches on the double.
#include <cuda.h>

#include "cuda_double.h"

namespace {

struct {
  const void* stub;
  const char* name;
} kernels[64];
int kernel_count;

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void*) {
  static void* handle;
  return cuInit(0), &handle;
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }
void __cudaRegisterFunction(void**, const char* stub, char*, const char* name) { kernels[kernel_count++] = {stub, name}; }
unsigned __cudaPushCallConfiguration() { return 0; }
int __cudaPopCallConfiguration() { return 0; }
int __cudaGetKernel(const void** kernel, const void* stub) { return *kernel = stub, 0; }

int cudaLaunchKernel(const void* stub) {
  for (const auto& kernel : kernels)
    if (kernel.stub == stub) double_launch(kernel.name, 1000);
  return 0;
}
int __cudaLaunchKernel(const void* kernel) { return cudaLaunchKernel(kernel); }
int cudaDeviceSynchronize() { return cuCtxSynchronize(); }
}
