#pragma once
__device__ inline float twice(float x) { return 2 * x; }

template <int N>
__global__ void tile(float* p) {
  __shared__ float s[N];
  s[threadIdx.x % N] = twice(p[threadIdx.x]);
  __syncthreads();
  p[threadIdx.x] = s[(threadIdx.x + 1) % N];
}
