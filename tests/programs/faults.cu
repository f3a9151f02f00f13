// For the debugger and the memory check. The argument names a kernel. The tests rely on these lines' numbers.
#include <cstdio>
#include <string>

struct Point { float x, y; int tags[3]; };
template <int N> __global__ void scaled(int* out) { out[threadIdx.x] = N; }
__device__ int twice(int value) {
  int result = 2 * value;
  return result;
}

__global__ void spaces(int* out) {
  __shared__ int tile[64];
  Point point = {1.5f, 2.5f, {7, 8, int(threadIdx.x)}};
  tile[threadIdx.x] = 100 + threadIdx.x;
  __syncthreads();
  int doubled = twice(point.tags[threadIdx.x % 3]);
  out[threadIdx.x] = doubled + tile[63 - threadIdx.x];
}

__global__ void beyond(int* out) {
  out[threadIdx.x == 37 ? 64 : threadIdx.x] = 1;
}

__global__ void racing(int* out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = threadIdx.x;
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void unset(int* out) {
  if (threadIdx.x == 5) out[0] = out[9];
}

__global__ void wild(int* out) {
  int* target = threadIdx.x == 37 ? (int*)8 : out;
  *target = 1;
}

__global__ void forever(volatile int* out) {
  while (*out == 0) {}
}

int main(int, char** words) {
  std::string kernel = words[1];
  int *out, *freed, *kept;
  cudaMalloc(&out, 256), cudaMalloc(&freed, 4096), cudaMalloc(&kept, 1 << 20), cudaFree(freed);
  if (kernel != "unset") cudaMemset(out, 0, 256);
  if (kernel == "spaces") spaces<<<2, 64>>>(out);
  if (kernel == "beyond") beyond<<<1, 64>>>(out);
  if (kernel == "racing") racing<<<1, 64>>>(out);
  if (kernel == "unset") unset<<<1, 64>>>(out);
  if (kernel == "wild") wild<<<1, 64>>>(out);
  if (kernel == "forever") forever<<<4096, 256>>>(out);
  if (kernel == "copy") cudaMemcpy(out, kept, 1 << 20, cudaMemcpyDeviceToDevice);
  if (kernel == "scaled") scaled<1><<<1, 64>>>(out), scaled<2><<<1, 32>>>(out), scaled<2><<<1, 16>>>(out);
  printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
