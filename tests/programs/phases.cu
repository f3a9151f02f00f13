// Kernels inside and outside the spans that a recording can be limited to.
//   outside 3 x 10; in_range 2 x 7 + 8 graph nodes, inside the NVTX range "wanted"; in_profile 2 x 5, between
//   cudaProfilerStart and Stop. `slow`, launched once in the range, runs on for over a second after it.
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>
__global__ void outside() {}
__global__ void in_range() {}
__global__ void in_graph() {}
__global__ void in_profile() {}
__global__ void slow() { for (long long t0 = clock64(); clock64() - t0 < 2'600'000'000LL;) {} }
int main() {
  cudaStream_t s; cudaGraph_t graph; cudaGraphExec_t replay;
  cudaStreamCreate(&s);
  cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
  for (int i = 0; i < 4; i++) in_graph<<<1, 1, 0, s>>>();
  cudaStreamEndCapture(s, &graph); cudaGraphInstantiate(&replay, graph);
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < 10; i++) outside<<<1, 1, 0, s>>>();
    nvtxRangePushA("wanted");
    for (int i = 0; i < 7; i++) in_range<<<1, 1, 0, s>>>();
    cudaGraphLaunch(replay, s);
    if (round == 0) slow<<<1, 1, 0, s>>>();
    nvtxRangePop();
    cudaProfilerStart();
    for (int i = 0; i < 5; i++) in_profile<<<1, 1, 0, s>>>();
    cudaProfilerStop();
    cudaDeviceSynchronize();
  }
  for (int i = 0; i < 10; i++) outside<<<1, 1, 0, s>>>();
  return cudaDeviceSynchronize();
}
