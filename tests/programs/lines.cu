// Launches from lines that end in a mark: directly, from an inlined function, through Thrust, and into graphs.
#include <thrust/device_ptr.h>
#include <thrust/fill.h>

__global__ void add(float* x) { x[threadIdx.x] += 1; }

static __forceinline__ void add_twice(float* x) {
  add<<<2, 32>>>(x);  // native
  add<<<3, 32>>>(x);  // native
}

int main() {
  float* x;
  cudaMalloc(&x, 32 * sizeof(float));
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  add<<<4, 32, 0, stream>>>(x);  // native
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&runnable, graph);
  cudaGraphExec_t updated;
  cudaGraphInstantiate(&updated, graph);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  add<<<5, 32, 0, stream>>>(x);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphExecUpdateResultInfo result;
  cudaGraphExecUpdate(updated, graph, &result);
  for (int step = 0; step < 10; step++) {
    cudaGraphLaunch(updated, stream);  // native
    add<<<1, 32>>>(x);  // native
    add_twice(x);
    thrust::fill_n(thrust::device_pointer_cast(x), 32, 0.f);  // native
    cudaGraphLaunch(runnable, stream);
  }
  return cudaDeviceSynchronize();
}
