// What the recorder asked for, read from the environment. cudaprof/collector/injection.py writes it,
// from the options in options/catalogue.py and the passes in passes.py.
#pragma once
#include <cstdint>
#include <cstdlib>
#include <string>

namespace cudaprof {

struct Settings {
  std::string spool_folder = text("CUDAPROF_SPOOL");
  std::string cupti_path = text("CUDAPROF_CUPTI");
  std::string nvtx_range = text("CUDAPROF_NVTX_RANGE");
  bool all_api_calls = number("CUDAPROF_ALL_API_CALLS", 0);
  bool stacks = number("CUDAPROF_STACKS", 0);
  bool memory = number("CUDAPROF_MEMORY", 0);
  bool profiler_api = number("CUDAPROF_PROFILER_API", 0);
  int64_t from_ns = number("CUDAPROF_FROM_NS", 0);
  int64_t until_ns = number("CUDAPROF_UNTIL_NS", INT64_MAX);
  uint64_t most_kernels = number("CUDAPROF_MOST_KERNELS", INT64_MAX);

  // With either of the first two, events are kept only for snapshots.
  bool standby = number("CUDAPROF_STANDBY", 0);
  int64_t flight_ns = number("CUDAPROF_FLIGHT_NS", 0);
  uint64_t flight_mib = number("CUDAPROF_FLIGHT_MIB", 256);
  int64_t hang_ns = number("CUDAPROF_HANG_NS", 60'000'000'000);

  // Lists are words with spaces between them.
  std::string gpu_metrics = text("CUDAPROF_GPU_METRICS");

  // For the extra passes.
  bool stalls = number("CUDAPROF_STALLS", 0);
  std::string instruction_metrics = text("CUDAPROF_INSTRUCTION_METRICS");
  std::string set_metrics = text("CUDAPROF_SET_METRICS");
  std::string named_metrics = text("CUDAPROF_NAMED_METRICS");
  std::string counted_words = text("CUDAPROF_COUNTED_WORDS");
  std::string waiting_words = text("CUDAPROF_WAITING_WORDS");
  uint64_t skip_launches = number("CUDAPROF_SKIP_LAUNCHES", 0);
  uint64_t take_launches = number("CUDAPROF_TAKE_LAUNCHES", INT64_MAX);
  uint64_t most_configurations = number("CUDAPROF_MOST_CONFIGURATIONS", INT64_MAX);

  bool is_extra_pass() const { return stalls || !set_metrics.empty() || !named_metrics.empty(); }
  bool stands_by() const { return standby || flight_ns; }
  // Between snapshots, nothing is traced.
  bool sleeps() const { return standby && !flight_ns; }
  bool records_everything() const {
    bool has_limit = from_ns != 0 || until_ns != INT64_MAX || most_kernels != INT64_MAX;
    return nvtx_range.empty() && !profiler_api && !has_limit && !sleeps();
  }

 private:
  static std::string text(const char* variable) {
    const char* value = getenv(variable);
    return value ? value : "";
  }
  static int64_t number(const char* variable, int64_t unset) {
    const char* value = getenv(variable);
    return value && *value ? strtoll(value, nullptr, 10) : unset;
  }
};

}  // namespace cudaprof
