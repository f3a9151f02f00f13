// Captures a graph with two scratch blocks in turn, and launches it while a later block is live.
// Then it launches a graph that was built by hand, whose block outlasts it.
constexpr size_t MIB = 1 << 20;
__global__ void touch(char* bytes) { bytes[0] = 1; }

int main() {
  cudaStream_t stream = cudaStreamPerThread;
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  stream = 0;
#endif
  char *first, *second, *later;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMallocAsync(&first, 32 * MIB, stream);  // first
  touch<<<1, 1, 0, stream>>>(first);
  cudaFreeAsync(first, stream);
  cudaMallocAsync(&second, 64 * MIB, stream);  // second
  touch<<<1, 1, 0, stream>>>(second);
  cudaFreeAsync(second, stream);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);

  cudaMalloc(&later, 128 * MIB);
  for (int launch = 0; launch < 5; launch++) cudaGraphLaunch(executable, stream);

  cudaMemAllocNodeParams wanted{};
  wanted.poolProps.allocType = cudaMemAllocationTypePinned;
  wanted.poolProps.location = {cudaMemLocationTypeDevice, 0};
  wanted.bytesize = 16 * MIB;
  cudaGraphNode_t node;
  cudaGraphCreate(&graph, 0);
  cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &wanted);  // added
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, stream);
  return cudaDeviceSynchronize();
}
