// Compute-bound, with no NVTX and no wait inside its loop. usage: bodies [PERCENT]
// PERCENT plants a slowdown: so much more work in `energy`, which is a small part of the whole.
#include <cstdlib>

constexpr int COUNT = 1 << 17;

__global__ void scatter(float4* at) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  at[i] = {sinf(i), cosf(3 * i), sinf(7 * i), 1};
}

__device__ float inverse_distance(float4 a, float4 b) { return rnorm4df(a.x - b.x, a.y - b.y, a.z - b.z, 0.1f); }

__global__ void forces(const float4* at, float* pull, int neighbours) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int j = 0; j < neighbours; j++) sum += (at[j].x - at[i].x) * inverse_distance(at[i], at[j]);
  pull[i] = sum;
}

__global__ void drift(float4* at, const float* pull) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  at[i].x += 1e-6f * pull[i];
}

__global__ void energy(const float4* at, float* potential, int neighbours) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int j = 0; j < neighbours; j++) sum += inverse_distance(at[i], at[j]);
  potential[i] = sum;
}

int main(int argc, char** argv) {
  float4* at;
  float* result;
  cudaMalloc(&at, COUNT * sizeof(float4));
  cudaMalloc(&result, COUNT * sizeof(float));
  scatter<<<COUNT / 128, 128>>>(at);
  for (int step = 0; step < 40; step++) {
    forces<<<COUNT / 128, 128>>>(at, result, 8000);
    drift<<<COUNT / 128, 128>>>(at, result);
    energy<<<COUNT / 128, 128>>>(at, result, 800 + 8 * (argc > 1 ? atoi(argv[1]) : 0));
  }
  return cudaDeviceSynchronize() != cudaSuccess;
}
