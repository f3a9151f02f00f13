// A loop with one fault, or with that fault remedied: one for each of cudaprof's findings.
// usage: remedies idle|pageable|sync|tiny|allocation|overlap|grid|occupancy [fixed]
#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <vector>

constexpr int COUNT = 1 << 22, BYTES = COUNT * sizeof(float), STEPS = 40;

__global__ void polish(float* values, int count, int rounds) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    float value = values[i];
    for (int round = 0; round < rounds; round++) value = value * 0.999f + 0.001f;
    values[i] = value;
  }
}

void launch(float* values, int count, int rounds, cudaStream_t stream) {
  polish<<<count / 256, 256, 0, stream>>>(values, count, rounds);
}

void work_on_host(int microseconds) {
  auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(microseconds);
  while (std::chrono::steady_clock::now() < until) {
  }
}

int main(int argc, char** argv) {
  bool fixed = argc > 2;
  float *values, *other, *pinned;
  cudaMalloc(&values, BYTES);
  cudaMalloc(&other, BYTES);
  cudaMemset(values, 0, BYTES);
  cudaMemset(other, 0, BYTES);
  cudaMallocHost(&pinned, BYTES);
  std::vector<float> pageable(COUNT);
  cudaStream_t stream, second;
  cudaStreamCreate(&stream);
  cudaStreamCreate(&second);
  cudaFuncSetAttribute(polish, cudaFuncAttributeMaxDynamicSharedMemorySize, 96 << 10);
  cudaGraphExec_t replay = nullptr;

  std::map<std::string, std::function<void()>> steps;
  steps["idle"] = [&] {  // The host prepares the next batch after this one's kernel, or during it.
    if (!fixed) work_on_host(500);
    launch(values, COUNT, 6000, stream);
    if (fixed) work_on_host(500);
  };
  steps["pageable"] = [&] {
    cudaMemcpyAsync(values, fixed ? pinned : pageable.data(), BYTES / 4, cudaMemcpyHostToDevice, stream);
    launch(values, COUNT, 12000, stream);
  };
  steps["sync"] = [&] {
    for (int i = 0; i < 30; i++) {
      launch(values, COUNT, 200, stream);
      if (!fixed) cudaStreamSynchronize(stream);
    }
  };
  steps["tiny"] = [&] {
    if (fixed && !replay) cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 400 && !replay; i++) launch(values, COUNT / 64, 1, stream);
    if (fixed && !replay) {
      cudaGraph_t graph;
      cudaStreamEndCapture(stream, &graph);
      cudaGraphInstantiate(&replay, graph, 0);
    }
    if (replay) cudaGraphLaunch(replay, stream);
  };
  steps["allocation"] = [&] {
    float* scratch = other;
    if (!fixed) cudaMalloc(&scratch, 16 * BYTES);
    launch(scratch, COUNT, 3000, stream);
    if (!fixed) cudaFree(scratch);
  };
  steps["overlap"] = [&] {  // The next batch is uploaded before this one's kernel, or beside it.
    cudaMemcpyAsync(other, pinned, BYTES, cudaMemcpyHostToDevice, fixed ? second : stream);
    launch(values, COUNT, 6000, stream);
    std::swap(values, other);
  };
  steps["grid"] = [&] { polish<<<fixed ? COUNT / 1024 : 16, 1024, 0, stream>>>(values, COUNT, 3000); };
  steps["occupancy"] = [&] { polish<<<COUNT / 64, 64, fixed ? 0 : 96 << 10, stream>>>(values, COUNT, 3000); };

  if (argc < 2 || !steps.count(argv[1]))
    return fputs("Name a fault. The first lines of the source list them.\n", stderr), 2;
  for (int step = 0; step < STEPS; step++) {
    nvtxRangePushA("step");
    steps[argv[1]]();
    cudaDeviceSynchronize();
    nvtxRangePop();
  }
  return cudaGetLastError() != cudaSuccess;
}
