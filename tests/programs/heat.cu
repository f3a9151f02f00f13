// Memory-bound: Jacobi sweeps and a residual, in NVTX steps.
#include <nvtx3/nvToolsExt.h>

#include <utility>

constexpr int SIDE = 4096;

__global__ void sweep(const float* from, float* to) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * SIDE + x;
  if (x && y && x < SIDE - 1 && y < SIDE - 1) to[i] = (from[i - 1] + from[i + 1] + from[i - SIDE] + from[i + SIDE]) / 4;
}

__global__ void heat_edge(float* grid) { grid[blockIdx.x * blockDim.x + threadIdx.x] = 100; }

__global__ void residual(const float* a, const float* b, float* sum) {
  float own = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < SIDE * SIDE; i += gridDim.x * blockDim.x)
    own += fabsf(a[i] - b[i]);
  for (int apart = 16; apart; apart /= 2) own += __shfl_down_sync(~0u, own, apart);
  if (threadIdx.x % 32 == 0) atomicAdd(sum, own);
}

int main() {
  float *a, *b, *sum, result;
  for (float** grid : {&a, &b}) cudaMalloc(grid, SIDE * SIDE * 4), cudaMemset(*grid, 0, SIDE * SIDE * 4);
  cudaMalloc(&sum, 4);
  for (int step = 0; step < 50; step++) {
    nvtxRangePushA("relax");
    heat_edge<<<SIDE / 256, 256>>>(a);
    for (int i = 0; i < 10; i++) sweep<<<dim3(SIDE / 32, SIDE / 8), dim3(32, 8)>>>(a, b), std::swap(a, b);
    cudaMemsetAsync(sum, 0, 4);
    residual<<<1024, 256>>>(a, b, sum);
    cudaMemcpy(&result, sum, 4, cudaMemcpyDeviceToHost);
    nvtxRangePop();
  }
  return cudaGetLastError() != cudaSuccess;
}
