#include "metric_sampler.h"

#include <cmath>
#include <utility>

#include "endings.h"
#include "launch_chooser.h"

namespace cudaprof {
namespace {

// Decoding then takes about a quarter of a core.
constexpr uint64_t INTERVAL_NS = 200'000;
// A sample takes about 16 KB in the image and less in the hardware's buffer, which so holds several seconds.
constexpr uint32_t SAMPLES_IN_IMAGE = 1024;
constexpr size_t HARDWARE_BUFFER_BYTES = 256 << 20;

}  // namespace

template <typename Work>
void MetricSampler::noting_failure(Device& device, Work work) {
  try {
    work();
  } catch (const ProfilerError& error) {
    spool_.note("gpu_metrics_failed", error.what());
    end(device);
  }
}

void MetricSampler::on_call_in(CUcontext context) {
  thread_local CUcontext last_context = nullptr;
  uint32_t ordinal = 0;
  if (!context || std::exchange(last_context, context) == context) return;
  if (cupti_.cuptiGetDeviceId(context, &ordinal) != CUPTI_SUCCESS) return;
  std::lock_guard lock(mutex_);
  auto [entry, is_new] = devices_.try_emplace(ordinal);
  Device& device = entry->second;
  if (!is_new) return;
  noting_failure(device, [&] { start(ordinal, device); });
  stop_sampling_at_exit();
}

void MetricSampler::start(uint8_t ordinal, Device& device) {
  std::vector<Metric> wanted;
  for (const std::string& name : words_of(settings_.gpu_metrics)) wanted.push_back({name, true});
  device.set = std::make_unique<MetricSet>(cupti_, CUPTI_PROFILER_TYPE_PM_SAMPLING, ordinal, wanted);
  if (device.set->metrics.empty()) throw ProfilerError("this GPU samples none of the metrics");
  device.last_values.assign(device.set->metrics.size(), NAN);

  PARAMETERS(CUpti_PmSampling_Enable_Params, enable, pPmSamplingObject);
  enable.deviceIndex = ordinal;
  check(cupti_, cupti_.cuptiPmSamplingEnable(&enable));
  device.sampler = enable.pPmSamplingObject;

  PARAMETERS(CUpti_PmSampling_SetConfig_Params, config, triggerMode);
  config.pPmSamplingObject = device.sampler;
  config.configSize = device.set->config.size();
  config.pConfig = device.set->config.data();
  config.hardwareBufferSize = HARDWARE_BUFFER_BYTES;
  config.samplingInterval = INTERVAL_NS;
  config.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL;
  if (cupti_.cuptiPmSamplingSetConfig(&config) != CUPTI_SUCCESS) {
    // Turing and GA100 count cycles, of which about one passes in a nanosecond.
    config.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL;
    check(cupti_, cupti_.cuptiPmSamplingSetConfig(&config));
  }

  PARAMETERS(CUpti_PmSampling_GetCounterDataSize_Params, size, counterDataSize);
  size.pPmSamplingObject = device.sampler;
  size.pMetricNames = device.set->names.data();
  size.numMetrics = device.set->names.size();
  size.maxSamples = SAMPLES_IN_IMAGE;
  check(cupti_, cupti_.cuptiPmSamplingGetCounterDataSize(&size));
  device.image.resize(size.counterDataSize);
  clear_image(device);

  PARAMETERS(CUpti_PmSampling_Start_Params, start, pPmSamplingObject);
  start.pPmSamplingObject = device.sampler;
  check(cupti_, cupti_.cuptiPmSamplingStart(&start));
}

void MetricSampler::clear_image(Device& device) {
  PARAMETERS(CUpti_PmSampling_CounterDataImage_Initialize_Params, clear, pCounterData);
  clear.pPmSamplingObject = device.sampler;
  clear.counterDataSize = device.image.size();
  clear.pCounterData = device.image.data();
  check(cupti_, cupti_.cuptiPmSamplingCounterDataImageInitialize(&clear));
}

void MetricSampler::drain(uint8_t ordinal, Device& device) {
  PARAMETERS(CUpti_PmSampling_DecodeData_Params, decode, overflow);
  decode.pPmSamplingObject = device.sampler;
  decode.pCounterDataImage = device.image.data();
  decode.counterDataImageSize = device.image.size();
  do {
    check(cupti_, cupti_.cuptiPmSamplingDecodeData(&decode));

    PARAMETERS(CUpti_PmSampling_GetCounterDataInfo_Params, info, numCompletedSamples);
    info.pCounterDataImage = device.image.data();
    info.counterDataImageSize = device.image.size();
    check(cupti_, cupti_.cuptiPmSamplingGetCounterDataInfo(&info));
    Batch batch;
    for (size_t at = 0; at < info.numCompletedSamples; at++) add_sample(batch, ordinal, device, at);
    spool_.append(batch);
    if (info.numCompletedSamples > 0) clear_image(device);
  } while (decode.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL);
}

void MetricSampler::add_sample(Batch& batch, uint8_t ordinal, Device& device, size_t index) {
  PARAMETERS(CUpti_PmSampling_CounterData_GetSampleInfo_Params, sample, endTimestamp);
  sample.pPmSamplingObject = device.sampler;
  sample.pCounterDataImage = device.image.data();
  sample.counterDataImageSize = device.image.size();
  sample.sampleIndex = index;
  check(cupti_, cupti_.cuptiPmSamplingCounterDataGetSampleInfo(&sample));
  int64_t start_ns = from_cupti_ns(sample.startTimestamp);
  // The first sample claims to reach back to before the start.
  bool is_whole = sample.endTimestamp - sample.startTimestamp < 4 * INTERVAL_NS;
  if (!is_whole || !gate_.covers(start_ns)) return;

  std::vector<double> values = device.set->evaluate(device.image, index);
  for (size_t at = 0; at < values.size(); at++) {
    const std::string& metric = device.set->metrics[at].name;
    float value = values[at];
    // A share divides two counters that are not read at the same instant, and has been seen above its peak.
    if (metric.find("pct_of_peak") != metric.npos && value > 100) value = 100;
    if (std::isnan(value) || value == std::exchange(device.last_values[at], value)) continue;
    uint64_t name = spool_.name(batch, metric);
    batch.add(format::Kind::GpuMetric, format::GpuMetric{start_ns, name, value, ordinal});
  }
}

void MetricSampler::tick() {
  std::lock_guard lock(mutex_);
  for (auto& entry : devices_)
    if (entry.second.sampler) noting_failure(entry.second, [&] { drain(entry.first, entry.second); });
}

void MetricSampler::finish() {
  tick();
  std::lock_guard lock(mutex_);
  for (auto& [ordinal, device] : devices_) end(device);
}

void MetricSampler::end(Device& device) {
  if (!device.sampler) return;
  PARAMETERS(CUpti_PmSampling_Stop_Params, stop, pPmSamplingObject);
  PARAMETERS(CUpti_PmSampling_Disable_Params, disable, pPmSamplingObject);
  stop.pPmSamplingObject = disable.pPmSamplingObject = std::exchange(device.sampler, nullptr);
  cupti_.cuptiPmSamplingStop(&stop);
  cupti_.cuptiPmSamplingDisable(&disable);
}

}  // namespace cudaprof
