// Kernels that each have one fault for counters to find, and two that only look as if they had.
__global__ void conflicting(float* out) {
  __shared__ volatile float tile[32][32];
  int lane = threadIdx.x % 32;
  for (int i = 0; i < 32; i++) tile[i][lane] = i;
  float sum = 0;
  for (int i = 0; i < 128; i++) sum += tile[lane][i % 32];
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

__global__ void diverging(float* out) {
  float x = threadIdx.x;
  for (int i = 0; i < (threadIdx.x % 32 ? 16 : 4096); i++) x = x * 1.0001f + 0.5f;
  out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

__global__ void chasing(const int* next, float* out) {
  int at = blockIdx.x;
  for (int i = 0; i < 8192; i++) at = next[at];
  out[blockIdx.x * blockDim.x + threadIdx.x] = at;
}

__global__ void wide(const float4* in, float4* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i];
}

__global__ void broadcast(const float* in, float* out) {
  float sum = 0;
  for (int i = 0; i < 512; i++) sum += in[i * 8];
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

// Stands for a collective, which is told by its name.
__global__ void my_allreduce(float* out) { *out = 1; }

int main() {
  float *in, *out;
  cudaMalloc(&in, 1 << 28), cudaMalloc(&out, 1 << 28), cudaMemset(in, 0, 1 << 28);
  conflicting<<<2048, 256>>>(out);
  diverging<<<4096, 256>>>(out);
  chasing<<<132, 64>>>((int*)in, out);
  wide<<<1 << 16, 256>>>((float4*)in, (float4*)out);
  broadcast<<<8192, 256>>>(in, out);
  my_allreduce<<<1, 1>>>(out);
  return cudaDeviceSynchronize();
}
