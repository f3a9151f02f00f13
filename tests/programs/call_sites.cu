// Launches kernels in the ways that programs do. It is linked with doubles/runtime.cpp in place of CUDA's runtime.
#include <algorithm>

__global__ void plain(float* x) { x[0] = 1; }
__global__ void in_lambda(float* x) { x[0] = 2; }
static __global__ void hidden(float* x) { x[0] = 3; }
extern "C" __global__ void unmangled(float* x) { x[0] = 4; }
namespace kernels {
template <typename T>
__global__ void scale(T* x, int factor) { x[0] *= factor; }
__global__ void twin(float* x) { x[0] = 5; }
}

static inline void inlined(float* x) {
  plain<<<1, 1>>>(x);
}

// It has its kernel's name, and is the user's all the same.
__attribute__((noinline)) int twin(float* x) {
  kernels::twin<<<1, 1>>>(x);
  return x != nullptr;
}

__attribute__((noinline)) int step(float* x) {
  inlined(x);
  kernels::scale<<<1, 1>>>(x, 2);
  hidden<<<1, 1>>>(x);
  unmangled<<<1, 1>>>(x);
  std::for_each(x, x + 1, [](float& element) {
    in_lambda<<<1, 1>>>(&element);
  });
  return twin(x) + cudaDeviceSynchronize();
}

int main() {
  float x;
  return step(&x) != 1;
}
