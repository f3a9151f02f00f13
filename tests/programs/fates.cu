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
int main() { partly<1><<<1, 1>>>(nullptr, 1); }
