#include "nccl_calls.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "clock.h"

namespace cudaprof {
namespace {

std::atomic<uint64_t> last_capture{0};

}  // namespace

NcclCalls& NcclCalls::of_this_thread() {
  thread_local NcclCalls calls;
  return calls;
}

void NcclCalls::enter(std::string_view function, const NcclArguments& arguments) {
  if (function == "ncclGroupStart") {
    open_groups_++;
  } else if (function == "ncclGroupEnd") {
    open_groups_ = std::max(open_groups_ - 1, 0);
  } else if (arguments.bytes) {
    if (!pending_) pending_ = new NcclLaunch;
    pending_->operations.push_back({std::string(function), arguments});
  }
  if (pending_) pending_->start_ns = now_ns();
}

std::optional<NcclLaunch> NcclCalls::leave() {
  if (open_groups_ > 0 || !pending_) return std::nullopt;
  std::unique_ptr<NcclLaunch> launched(std::exchange(pending_, nullptr));
  return std::move(*launched);
}

uint64_t NcclCalls::note_graph_node() {
  if (open_groups_ > 0 || !pending_) return 0;
  if (!pending_->capture) pending_->capture = ++last_capture;
  return pending_->capture;
}

}  // namespace cudaprof
