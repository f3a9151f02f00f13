// Each line's comment says what becomes of it.
__constant__ float table[8];
__device__ float square(float x) {
  return x * x + 3;  // INLINED
}
__device__ float wasted(float x) {
  return x * 7;  // REMOVED
}
__device__ float never(float x) {
  return x * 9;  // UNUSED
}
struct Pair { float a, b; __device__ void grow() { a += 1; } };
namespace {
template <int N> __global__ void partly(float* c, int n) {
  float x = threadIdx.x;  // REMOVED
  float own[4];  // NONE
  int at = 4 * 8 + N;  // MERGED
  for (int i = 0; i < 100; i++) {  // REMOVED
    x = wasted(x) + 0.5f;  // REMOVED
    own[i & 3] = x;  // REMOVED
  }
  Pair pair{1, 2};  // MERGED
  pair.grow();  // MERGED
  float sum = 0;  // MERGED
  for (int i = 0; i < 3; i++) {  // MERGED
    sum += i;  // MERGED
  }
  if constexpr (N > 5) c[1] = 0;  // NONE
  c[at] = square(c[0]) + table[n] + pair.a + sum;  // CODE
}
}  // namespace
__global__ void waiting(float* c) {
  float x = c[0] * 2;  // REMOVED
  __syncthreads();  // CODE
}
__global__ void chain(float* c) {
  float x = c[0];  // REMOVED
  float y = x * x;  // REMOVED
  y = y * 3 + 1;  // REMOVED
  c[1] = 1;  // CODE
}
__global__ void guarded(float* c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float x = c[i];
  for (int k = i; k < n; k += blockDim.x) x += c[k];
}
__global__ void shuffling(float* c) {
  float x = c[0];
  for (int by = 16; by; by /= 2) x += __shfl_down_sync(~0, x, by);
}
__global__ void unused(float* c) { (void)c; }
__global__ void newer(float* c) {
#if __CUDA_ARCH__ >= 1000
  *c = 1;
#endif
}
template <bool ON> __global__ void switched(float* c) { if constexpr (ON) *c = 1; }
#define EMPTY(name) __global__ void name(float* c) {}
EMPTY(by_macro)
int main() { partly<1><<<1, 1>>>(nullptr, 1), switched<false><<<1, 1>>>(nullptr); }
