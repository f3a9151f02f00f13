// Kernels that each wait for another reason, on the line that is marked. Build it with -lineinfo.
constexpr int COUNT = 1 << 24, THREADS = 256, ROUNDS = 256;

__global__ void strided(const float* in, float* out) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  float value = in[i * 32LL % COUNT];  // strided
  out[i] = 2 * value;
}

__global__ void conflicts(float* out) {
  __shared__ float tile[32][32];
  volatile float* row = tile[threadIdx.x % 32];
  row[threadIdx.x / 32] = 1;
  __syncthreads();
  float sum = 0;
  for (int round = 0; round < ROUNDS; round++) {
    float value = row[round % 8];  // conflicts
    sum += value;
  }
  out[blockIdx.x * THREADS + threadIdx.x] = sum;
}

__global__ void unbalanced(float* out) {
  float x = threadIdx.x;
  if (threadIdx.x < 32)
    for (int round = 0; round < 16 * ROUNDS; round++) x = x * 1.0001f + 0.5f;
  __syncthreads();  // unbalanced
  out[blockIdx.x * THREADS + threadIdx.x] = x;
}

__device__ __noinline__ float wave(float x) {
  for (int round = 0; round < ROUNDS; round++) x = __sinf(x) + __expf(-x);  // calling
  return x;
}
__global__ void calling(float* out) { out[blockIdx.x * THREADS + threadIdx.x] = wave(threadIdx.x); }

__global__ void in_graph(const float* in, float* out) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  float value = __ldg(in + i * 16LL % COUNT);  // in_graph
  out[i] = value + 1;
}

int main() {
  float *in, *out;
  cudaMalloc(&in, COUNT * sizeof(float));
  cudaMalloc(&out, COUNT * sizeof(float));
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaGraph_t captured;
  cudaGraphExec_t graph;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  in_graph<<<COUNT / THREADS, THREADS, 0, stream>>>(in, out);
  cudaStreamEndCapture(stream, &captured);
  cudaGraphInstantiate(&graph, captured);

  for (int step = 0; step < 10; step++) {
    strided<<<COUNT / THREADS, THREADS, 0, stream>>>(in, out);
    conflicts<<<2048, THREADS, 0, stream>>>(out);
    unbalanced<<<16384, THREADS, 0, stream>>>(out);
    calling<<<16384, THREADS, 0, stream>>>(out);
    cudaGraphLaunch(graph, stream);
  }
  return cudaDeviceSynchronize();
}
