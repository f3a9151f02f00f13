// Brightens an image, more slowly than it could. The manual's tutorials find out why.
#include <nvtx3/nvToolsExt.h>

#include <cstdio>

constexpr int SIZE = 8192, STEPS = 50;
constexpr size_t BYTES = sizeof(float) * SIZE * SIZE;
constexpr float GAIN = 1.5f;

__global__ void brighten(const float* image, float* result) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  int column = blockIdx.y * blockDim.y + threadIdx.y;
  float pixel = image[row * SIZE + column];
  float brighter = fminf(pixel * GAIN + 0.125f, 1.0f);
  result[row * SIZE + column] = brighter;
}

int main() {
  float *image, *result;
  cudaMalloc(&image, BYTES);
  cudaMalloc(&result, BYTES);
  cudaMemset(image, 0, BYTES);

  dim3 block(32, 8), grid(SIZE / block.x, SIZE / block.y);
  for (int step = 0; step < STEPS; step++) {
    nvtxRangePushA("step");
    brighten<<<grid, block>>>(image, result);
    cudaDeviceSynchronize();
    nvtxRangePop();
  }

  float last = 0;
  cudaMemcpy(&last, result + SIZE * SIZE - 1, sizeof last, cudaMemcpyDeviceToHost);
  if (cudaError_t error = cudaGetLastError()) {
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return 1;
  }
  printf("The last pixel is %g\n", last);
}
