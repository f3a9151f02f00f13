// Kernels whose needs are known. The tests rely on these lines' numbers.
#include "tile.cuh"

namespace img {
__global__ void __launch_bounds__(32) blur(float* p) { *p = twice(*p); }
}  // namespace img

extern "C" __global__ void plain(float* p) { *p = SCALE; }
__global__ void empty() { /* Nothing; on purpose. */ }

__global__ void dead(float* p) {
  float x = *p;
  for (int i = 0; i < 4096; i++) x = x * 1.0001f + 0.5f;
}

__global__ void __launch_bounds__(1024, 2) spilling(volatile float* p) {
  float own[64];
#pragma unroll
  for (int i = 0; i < 64; i++) own[i] = p[i];
#pragma unroll
  for (int i = 0; i < 64; i++) p[i] = own[63 - i];
}

__device__ __noinline__ float pick(const float* p, int i) { return p[i]; }
__global__ void calling(float* p, int i) { *p = pick(p, i); }

template __global__ void tile<64>(float*);
template __global__ void tile<12000>(float*);

int main() {}
