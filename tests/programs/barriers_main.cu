// Runs the kernel with 16 barriers, and one with a single barrier. Prints the driver's occupancy of each, in percent.
#include <cstdio>

#include "barriers.cu"

constexpr int BLOCK = 128;

__global__ void plain(float* p) {
  __shared__ float s[BLOCK];
  s[threadIdx.x] = p[threadIdx.x];
  __syncthreads();
  p[threadIdx.x] = s[threadIdx.x ^ 1];
}

int main() {
  float* values;
  int most_threads, blocks;
  cudaMalloc(&values, BLOCK * sizeof(float));
  cudaDeviceGetAttribute(&most_threads, cudaDevAttrMaxThreadsPerMultiProcessor, 0);
  for (auto kernel : {k, plain}) {
    kernel<<<4096, BLOCK>>>(values);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, BLOCK, 0);
    printf("%f\n", 100.0 * blocks * BLOCK / most_threads);
  }
  return cudaDeviceSynchronize();
}
