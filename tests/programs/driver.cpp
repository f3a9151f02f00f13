// Launches lanes.cu's kernel through the driver API, from the cubin that the argument names.
#include <cuda.h>

int main(int, char** words) {
  CUcontext context;
  CUmodule module;
  CUfunction lanes;
  CUdeviceptr out;
  void* arguments[] = {&out};
  cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
  cuModuleLoad(&module, words[1]), cuModuleGetFunction(&lanes, module, "_Z5lanesPi"), cuMemAlloc(&out, 512);
  for (int launch = 0; launch < 2; launch++)
    if (cuLaunchKernel(lanes, 2, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr) || cuCtxSynchronize()) return 1;
}
