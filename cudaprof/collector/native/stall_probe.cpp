#include "stall_probe.h"

#include <errno.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace cudaprof {
namespace {

// The launch of each configuration that is counted and not sampled: the second, so that two launches give both.
constexpr uint64_t COUNTED_TURN = 1;
// Servers make a graph for each batch size, with the same kernels.
constexpr size_t MOST_GRAPHS = 256;

void note_path(Spool& spool, const char* key, const char* path) {
  if (char* absolute = realpath(path, nullptr)) {
    spool.note(key, absolute);
    free(absolute);
  }
}

// The line information of a Python program's kernels may name the wrong file. The right one is later looked for here.
void note_python_program(Spool& spool) {
  if (strncmp(program_invocation_short_name, "python", strlen("python")) != 0) return;
  note_path(spool, "python_folder", ".");
  FILE* arguments = fopen("/proc/self/cmdline", "re");
  if (!arguments) return;
  char* argument = nullptr;
  size_t capacity = 0;
  while (getdelim(&argument, &capacity, '\0', arguments) > 0) {
    const char* suffix = strrchr(argument, '.');
    if (suffix && strcmp(suffix, ".py") == 0) {
      note_path(spool, "python_script", argument);
      break;
    }
  }
  free(argument);
  fclose(arguments);
}

}  // namespace

StallProbe::StallProbe(const Settings& settings, const CuptiLibrary& cupti, const DriverLibrary& driver, Spool& spool)
    : settings_(settings), cupti_(cupti), driver_(driver), spool_(spool), chooser_(settings, spool) {
  spool_.note("stalls", "");
  note_python_program(spool_);
}

bool StallProbe::begin(Place place, const std::string& symbol, const Launch& launch) {
  std::optional<uint64_t> turn = chooser_.turn_of(symbol, launch);
  if (!turn || *turn > settings_.take_launches) return false;
  symbol_ = symbol;
  launch_ = launch;
  if (*turn != COUNTED_TURN || !start_counting(place)) start_sampling(place);
  return true;
}

bool StallProbe::begin_graph(Place place, CUgraphExec graph) {
  if (!graph_launches_.count(graph) && graph_launches_.size() >= MOST_GRAPHS) return false;
  uint64_t earlier = graph_launches_[graph]++;
  if (earlier < settings_.skip_launches || earlier - settings_.skip_launches >= settings_.take_launches) return false;
  launch_.reset();
  start_sampling(place);
  return true;
}

void StallProbe::start_sampling(Place place) {
  driver_.cuCtxSynchronize();
  std::unique_ptr<PcSampler>& sampler = samplers_[place.context];
  if (!sampler) sampler = std::make_unique<PcSampler>(cupti_, place.context);
  sampler->start();
  place_ = place;
  is_counting_ = false;
}

bool StallProbe::start_counting(Place place) try {
  if (!can_count_ || settings_.instruction_metrics.empty()) return false;
  driver_.cuCtxSynchronize();
  std::vector<std::string> metrics = words_of(settings_.instruction_metrics);
  InstructionCounter& counter = counters_.try_emplace(place.device, cupti_, place.device, metrics).first->second;
  counter.start(place.context);
  place_ = place;
  is_counting_ = true;
  return true;
} catch (const ProfilerError& error) {
  give_up_counting(error);
  return false;
}

std::vector<InstructionValue> StallProbe::stop_counting() try {
  return counters_.at(place_.device).stop(place_.context);
} catch (const ProfilerError& error) {
  give_up_counting(error);
  return {};
}

// The samples are worth having alone.
void StallProbe::give_up_counting(const ProfilerError& error) {
  can_count_ = false;
  spool_.note("no_instruction_counts", error.what());
}

void StallProbe::end(bool has_launched) {
  driver_.cuCtxSynchronize();
  std::vector<InstructionValue> values = is_counting_ ? stop_counting() : samplers_.at(place_.context)->stop();
  if (!has_launched) return;

  Batch batch;
  uint64_t launch_id = launch_ ? ++last_id_ : 0;
  if (launch_) add_launch(spool_, batch, launch_id, symbol_, *launch_);
  for (const InstructionValue& value : values) {
    if (!launch_ && !chooser_.has_wanted_name(value.function)) continue;
    uint32_t cubin = value.cubin_crc;
    add_cubin(batch, cubin);
    format::Instruction record{launch_id, spool_.name(batch, value.function), spool_.name(batch, value.name),
                               value.value, cubin, value.offset};
    batch.add(is_counting_ ? format::Kind::InstructionCount : format::Kind::StallSamples, record);
  }
  spool_.append(batch);
}

void StallProbe::on_module(std::string_view cubin) {
  CUpti_GetCubinCrcParams crc{CUpti_GetCubinCrcParamsSize, cubin.size(), cubin.data(), 0};
  if (!cupti_.cuptiGetCubinCrc || cupti_.cuptiGetCubinCrc(&crc) != CUPTI_SUCCESS) return;
  std::lock_guard lock(cubins_mutex_);
  cubins_.try_emplace(crc.cubinCrc, cubin);
}

void StallProbe::add_cubin(Batch& batch, uint32_t id) {
  std::lock_guard lock(cubins_mutex_);
  auto cubin = cubins_.find(id);
  if (cubin != cubins_.end() && !cubin->second.empty())
    batch.add_text(format::Kind::Cubin, id, std::exchange(cubin->second, {}));
}

}  // namespace cudaprof
