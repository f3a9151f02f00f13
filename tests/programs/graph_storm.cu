// As many kernels as a program can make: graphs of 1,000 short ones. Prints the time of day at its end.
// Its arguments are the kernels in all, the threads that launch them, and the seconds after which it stops early.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

constexpr long NODES = 1000, MOST_QUEUED = 50;

template <int KIND>
__global__ void tick(int* counter) {
  if (counter) *counter = KIND;
}

double now_s() { return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count(); }

cudaGraphExec_t captured(cudaStream_t stream) {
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
  return executable;
}

int main(int argc, char** argv) {
  long wanted = (argc > 1 ? atol(argv[1]) : 1000000) / NODES;
  std::vector<cudaStream_t> streams(argc > 2 ? atoi(argv[2]) : 1);
  double most_s = argc > 3 ? atof(argv[3]) : 1e9;
  std::vector<cudaGraphExec_t> graphs;
  for (cudaStream_t& stream : streams) {
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    graphs.push_back(captured(stream));
  }

  double began_s = now_s();
  std::atomic<long> claimed{0}, launched{0};
  auto launch_all = [&](cudaGraphExec_t graph, cudaStream_t stream) {
    for (long own = 1; now_s() < began_s + most_s && claimed++ < wanted; own++) {
      if (cudaGraphLaunch(graph, stream) == cudaSuccess) launched++;
      if (own % MOST_QUEUED == 0) cudaStreamSynchronize(stream);
    }
  };
  std::vector<std::thread> threads;
  for (size_t at = 0; at < streams.size(); at++) threads.emplace_back(launch_all, graphs[at], streams[at]);
  for (std::thread& thread : threads) thread.join();
  if (cudaDeviceSynchronize()) return 1;
  double ended_s = now_s();
  printf("kernels=%ld loop_s=%.3f ended_s=%.3f\n", launched * NODES, ended_s - began_s, ended_s);
}
