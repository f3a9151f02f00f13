// Follows NCCL's ranges on one thread, to tell which communicator its kernels are launched for.
// NCCL launches inside the call itself or, if calls are grouped, inside the outermost ncclGroupEnd.
#pragma once
#include <cstdint>
#include <optional>
#include <string_view>

namespace cudaprof {

class NcclCalls {
 public:
  static constexpr std::string_view DOMAIN_NAME = "NCCL";

  // An outermost range of NCCL's has opened.
  void enter(std::string_view function, std::optional<uint64_t> communicator);

  // That range has closed. Returns the communicator if all that it launched were collectives of a single one.
  std::optional<uint64_t> leave();

 private:
  int open_groups_ = 0;
  // Of the calls since the last launch.
  std::optional<uint64_t> communicator_;
  bool is_mixed_ = false;
};

}  // namespace cudaprof
