// Library kernels of a few microseconds, with a pageable copy and allocations in each step.
#include <nvtx3/nvToolsExt.h>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <random>
#include <vector>

int main() {
  std::vector<unsigned> keys(1 << 20);
  std::generate(keys.begin(), keys.end(), std::mt19937());
  thrust::device_vector<unsigned> sorted(keys.size());
  for (int step = 0; step < 30; step++) {
    nvtxRangePushA(("batch " + std::to_string(step)).c_str());
    thrust::copy(keys.begin(), keys.end(), sorted.begin());
    thrust::sort(sorted.begin(), sorted.end());
    thrust::inclusive_scan(sorted.begin(), sorted.end(), sorted.begin());
    thrust::reduce(sorted.begin(), sorted.end());
    nvtxRangePop();
  }
}
