// The most kernels that a program can make in a second: graphs of 1,000 short ones. Its argument is how many in all.
// Prints the time of day at its end, from which the wait for storing counts.
#include <chrono>
#include <cstdio>
#include <cstdlib>

template <int KIND>
__global__ void tick(int* counter) {
  if (counter) *counter = KIND;
}

double now_s() { return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count(); }

int main(int argc, char** argv) {
  constexpr long NODES = 1000, LAUNCHES_IN_STEP = 10;
  long launches = (argc > 1 ? atol(argv[1]) : 1000000) / NODES;
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  for (int node = 0; node < NODES; node += 4) {
    tick<0><<<1, 32, 0, stream>>>(nullptr);
    tick<1><<<2, 32, 0, stream>>>(nullptr);
    tick<2><<<1, 64, 0, stream>>>(nullptr);
    tick<3><<<4, 32, 0, stream>>>(nullptr);
  }
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph, 0);

  double began_s = now_s();
  for (long launch = 1; launch <= launches; launch++) {
    cudaGraphLaunch(executable, stream);
    if (launch % LAUNCHES_IN_STEP == 0) cudaStreamSynchronize(stream);
  }
  if (cudaDeviceSynchronize()) return 1;
  double ended_s = now_s();
  printf("kernels=%ld loop_s=%.3f ended_s=%.3f\n", launches * NODES, ended_s - began_s, ended_s);
}
