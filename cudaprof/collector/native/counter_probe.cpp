#include "counter_probe.h"

#include <utility>

namespace cudaprof {

bool CounterProbe::begin(Place place, const std::string& symbol, const Launch& launch) {
  std::optional<uint64_t> turn = chooser_.turn_of(symbol, launch);
  if (!turn || *turn >= settings_.take_launches) return false;
  running_ = &profiler_of(place);
  if (running_->set.metrics.empty()) return false;
  running_->start();
  symbol_ = symbol;
  launch_ = launch;
  return true;
}

bool CounterProbe::begin_graph(Place, CUgraphExec) {
  if (!std::exchange(met_graph_, true)) spool_.note("graphs_uncounted", "");
  return false;
}

void CounterProbe::end(bool has_launched) {
  std::vector<double> values = running_->stop();
  if (!has_launched) return;
  if (values.empty()) return spool_.note("uncounted", symbol_);
  Batch batch;
  add_launch(spool_, batch, ++last_id_, symbol_, launch_);
  for (size_t at = 0; at < values.size(); at++) {
    const Metric& metric = running_->set.metrics[at];
    batch.add(format::Kind::Counter,
              format::Counter{last_id_, spool_.name(batch, metric.name), values[at], metric.optional});
  }
  spool_.append(batch);
}

RangeProfiler& CounterProbe::profiler_of(Place place) {
  std::unique_ptr<RangeProfiler>& profiler = profilers_[place.context];
  if (profiler) return *profiler;
  std::vector<Metric> wanted;
  for (const std::string& name : words_of(settings_.set_metrics)) wanted.push_back({name, true});
  for (const std::string& name : words_of(settings_.named_metrics)) wanted.push_back({name, false});
  profiler = std::make_unique<RangeProfiler>(cupti_, place.context, place.device, wanted);
  for (const Metric& metric : profiler->set.lacking)
    if (!metric.optional || profiler->set.metrics.empty()) spool_.note("no_metric", metric.name);
  return *profiler;
}

}  // namespace cudaprof
