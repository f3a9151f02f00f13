// Follows NCCL's ranges on one thread, to tell what its kernels are launched for.
// NCCL launches inside the call itself or, if calls are grouped, inside the outermost ncclGroupEnd.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cudaprof {

// What NCCL's payloads say about a call. Each call has only some of these, and older versions have fewer.
struct NcclArguments {
  // NCCL's hash of a communicator, which all of its ranks share.
  std::optional<int64_t> communicator;
  std::optional<int64_t> bytes, peer;
  // The size of the communicator, and the caller's rank in it.
  std::optional<int64_t> ranks, rank;
};

// The operations that NCCL launched together.
struct NcclLaunch {
  struct Operation {
    std::string function;
    NcclArguments arguments;
  };
  std::vector<Operation> operations;
  // When the call that launched them began.
  int64_t start_ns = 0;
  // Not 0 if they went into a graph. No two launches of a process have the same.
  uint64_t capture = 0;
};

// Trivially destructible, since programs go on calling NVTX from their own thread-exit destructors.
class NcclCalls {
 public:
  static constexpr std::string_view DOMAIN_NAME = "NCCL";
  static NcclCalls& of_this_thread();

  // An outermost range of NCCL's has opened.
  void enter(std::string_view function, const NcclArguments& arguments);
  // That range has closed. Returns what it launched, if anything.
  std::optional<NcclLaunch> leave();
  // The thread has made a node of a graph. Returns the `capture` of the launch that it is for, or 0 if there is none.
  uint64_t note_graph_node();

 private:
  int open_groups_ = 0;
  // Owned. Null unless operations await their launch.
  NcclLaunch* pending_ = nullptr;
};

}  // namespace cudaprof
