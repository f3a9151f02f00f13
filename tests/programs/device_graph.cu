// A graph of one kernel, `child`, runs five times. The argument says who launches it: the host, or a kernel (`device`,
// or `params` for the other call that instantiates). With `nested`, a kernel launches `child` without a graph.
#include <cstdio>
#include <string>

__device__ int runs;
__global__ void child() {
  for (long long until = clock64() + 2000000; clock64() < until;) {}
  runs++;
}
__global__ void parent(cudaGraphExec_t graph) { cudaGraphLaunch(graph, cudaStreamGraphFireAndForget); }
__global__ void nesting() { child<<<1, 1>>>(); }

template <typename Launch>
static cudaGraph_t captured(cudaStream_t stream, Launch launch) {
  cudaGraph_t graph;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  launch();
  cudaStreamEndCapture(stream, &graph);
  return graph;
}

int main(int, char** words) {
  std::string mode = words[1];
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaGraph_t inner = captured(stream, [&] { (mode == "nested" ? nesting : child)<<<1, 1, 0, stream>>>(); });
  cudaGraphExec_t launched;
  if (mode == "params") {
    cudaGraphInstantiateParams parameters{cudaGraphInstantiateFlagDeviceLaunch};
    cudaGraphInstantiateWithParams(&launched, inner, &parameters);
  } else {
    cudaGraphInstantiate(&launched, inner, mode == "device" ? cudaGraphInstantiateFlagDeviceLaunch : 0);
  }
  if (mode == "device" || mode == "params") {
    cudaGraphUpload(launched, stream);
    cudaGraph_t outer = captured(stream, [&] { parent<<<1, 1, 0, stream>>>(launched); });
    cudaGraphInstantiate(&launched, outer, 0);
  }
  for (int run = 0; run < 5; run++) {
    if (mode == "nested") nesting<<<1, 1, 0, stream>>>();
    else cudaGraphLaunch(launched, stream);
  }
  cudaError_t error = cudaStreamSynchronize(stream);
  int count = 0;
  cudaMemcpyFromSymbol(&count, runs, sizeof count);
  printf("%d runs, %s\n", count, cudaGetErrorString(error));
}
