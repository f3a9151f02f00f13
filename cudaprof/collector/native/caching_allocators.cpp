#include "caching_allocators.h"

#include <unwind.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "binaries.h"

namespace cudaprof {
namespace {

using format::Allocator;

// The call passes through these on its way here.
constexpr std::string_view CUDA_ITSELF[] = {"/libcudaprof.so", "/libcupti.so", "/libcuda.so", "/libcudart"};
// These also call cuBLAS and the like, whose own allocations are no segments. So they must be CUDA's direct caller.
constexpr std::pair<std::string_view, Allocator> DIRECT_CALLERS[] = {
    {"/xla_cuda_plugin", Allocator::Xla}, {"/jaxlib/", Allocator::Xla}, {"/cupy_backends/cuda/api/", Allocator::CuPy}};
// It calls no other library, but may get its segments through a plug-in of the program's.
constexpr std::string_view PYTORCH = "/libc10_cuda.so";
// Enough to get through CUPTI, the driver, the runtime and a plug-in.
constexpr size_t MOST_FRAMES = 32;

std::vector<Address> return_addresses() {
  std::vector<Address> addresses;
  addresses.reserve(MOST_FRAMES);
  auto add = [](_Unwind_Context* context, void* data) {
    auto& addresses = *static_cast<std::vector<Address>*>(data);
    if (Address address = _Unwind_GetIP(context)) addresses.push_back(address);
    return addresses.size() < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(add, &addresses);
  return addresses;
}

}  // namespace

Allocator calling_allocator() {
  bool has_met_caller = false;
  for (Address address : return_addresses()) {
    std::string_view binary = binary_holding(address - 1);
    auto is_in = [&](std::string_view part) { return binary.find(part) != binary.npos; };
    if (is_in(PYTORCH)) return Allocator::PyTorch;
    if (has_met_caller || std::any_of(std::begin(CUDA_ITSELF), std::end(CUDA_ITSELF), is_in)) continue;
    has_met_caller = true;
    for (auto [part, allocator] : DIRECT_CALLERS)
      if (is_in(part)) return allocator;
  }
  return Allocator::None;
}

}  // namespace cudaprof
