#include "nccl_calls.h"

#include <algorithm>

namespace cudaprof {
namespace {

// How the names of the calls begin that every rank of a communicator makes. Sending and receiving involve only two.
constexpr std::string_view COLLECTIVES[] = {"ncclAllGather", "ncclAllReduce", "ncclAlltoAll",
                                            "ncclBcast",     "ncclBroadcast", "ncclReduce"};

bool is_collective(std::string_view function) {
  auto begins_with = [&](std::string_view start) { return function.substr(0, start.size()) == start; };
  return std::any_of(std::begin(COLLECTIVES), std::end(COLLECTIVES), begins_with);
}

}  // namespace

void NcclCalls::enter(std::string_view function, std::optional<uint64_t> communicator) {
  if (function == "ncclGroupStart") {
    open_groups_++;
  } else if (function == "ncclGroupEnd") {
    open_groups_ = std::max(open_groups_ - 1, 0);
  } else if (communicator) {
    if (!is_collective(function) || (communicator_ && communicator_ != communicator)) is_mixed_ = true;
    communicator_ = communicator;
  }
}

std::optional<uint64_t> NcclCalls::leave() {
  if (open_groups_ > 0) return std::nullopt;
  std::optional<uint64_t> launched = is_mixed_ ? std::nullopt : communicator_;
  *this = {};
  return launched;
}

}  // namespace cudaprof
