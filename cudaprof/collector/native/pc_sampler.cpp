#include "pc_sampler.h"

// Declares the parameters of a call about our context.
#define SAMPLING_PARAMETERS(Type, variable) \
  Type variable{};                          \
  variable.size = Type##Size;               \
  variable.ctx = context_

namespace cudaprof {
namespace {

// Each multiprocessor samples a warp every 2^11 cycles: some 10,000 samples for a kernel of 100 µs on a large GPU.
constexpr uint32_t PERIOD_EXPONENT = 11;
constexpr size_t INSTRUCTIONS_IN_BUFFER = 4096;
// Each reason is also counted for those cycles alone in which no warp issued. The other entries are totals.
constexpr std::string_view REASON_PREFIX = "smsp__pcsamp_warps_issue_stalled_", NOT_ISSUED = "_not_issued";

}  // namespace

void PcSampler::Buffer::reserve(size_t reason_count) {
  instructions.resize(INSTRUCTIONS_IN_BUFFER);
  reasons.resize(INSTRUCTIONS_IN_BUFFER * reason_count);
  for (size_t at = 0; at < instructions.size(); at++) {
    instructions[at].size = sizeof instructions[at];
    instructions[at].stallReason = &reasons[at * reason_count];
  }
  data.size = sizeof data;
  data.collectNumPcs = instructions.size();
  data.pPcData = instructions.data();
}

PcSampler::PcSampler(const CuptiLibrary& cupti, CUcontext context) : cupti_(cupti), context_(context) {
  if (!cupti.has_range_profiler()) throw ProfilerError("too old");
  SAMPLING_PARAMETERS(CUpti_PCSamplingEnableParams, enable);
  check(cupti_, cupti_.cuptiPCSamplingEnable(&enable));
  read_reasons();
  configure();
}

PcSampler::~PcSampler() {
  SAMPLING_PARAMETERS(CUpti_PCSamplingDisableParams, disable);
  cupti_.cuptiPCSamplingDisable(&disable);
}

void PcSampler::read_reasons() {
  size_t count = 0;
  SAMPLING_PARAMETERS(CUpti_PCSamplingGetNumStallReasonsParams, counting);
  counting.numStallReasons = &count;
  check(cupti_, cupti_.cuptiPCSamplingGetNumStallReasons(&counting));
  // That is how some drivers refuse a user who may not read counters.
  if (count == 0) check(cupti_, CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);

  std::vector<uint32_t> indices(count);
  std::vector<char> texts(count * CUPTI_STALL_REASON_STRING_SIZE);
  std::vector<char*> names;
  for (size_t at = 0; at < count; at++) names.push_back(&texts[at * CUPTI_STALL_REASON_STRING_SIZE]);
  SAMPLING_PARAMETERS(CUpti_PCSamplingGetStallReasonsParams, listing);
  listing.numStallReasons = count;
  listing.stallReasonIndex = indices.data();
  listing.stallReasons = names.data();
  check(cupti_, cupti_.cuptiPCSamplingGetStallReasons(&listing));
  for (size_t at = 0; at < count; at++) {
    std::string_view name = names[at];
    if (name.rfind(REASON_PREFIX, 0) == 0 && name.find(NOT_ISSUED) == name.npos)
      reasons_[indices[at]] = name.substr(REASON_PREFIX.size());
  }
  configured_.reserve(count);
  drained_.reserve(count);
}

// Stopping hands over all samples, so CUPTI need not serialise the launches that are not sampled. The hardware buffer
// keeps its size, since setting that breaks Blackwell.
void PcSampler::configure() {
  std::vector<uint32_t> indices;
  for (const auto& [index, name] : reasons_) indices.push_back(index);
  std::vector<CUpti_PCSamplingConfigurationInfo> attributes;
  auto attribute = [&](CUpti_PCSamplingConfigurationAttributeType type) -> auto& {
    attributes.push_back({type, CUPTI_SUCCESS, {}});
    return attributes.back().attributeData;
  };
#define ATTRIBUTE(name) attribute(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##name)
  ATTRIBUTE(STALL_REASON).stallReasonData = {indices.size(), indices.data()};
  ATTRIBUTE(SAMPLING_DATA_BUFFER).samplingDataBufferData = {&configured_.data};
  ATTRIBUTE(SAMPLING_PERIOD).samplingPeriodData = {PERIOD_EXPONENT};
  ATTRIBUTE(ENABLE_START_STOP_CONTROL).enableStartStopControlData = {1};
  ATTRIBUTE(COLLECTION_MODE).collectionModeData = {CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS};
#undef ATTRIBUTE
  SAMPLING_PARAMETERS(CUpti_PCSamplingConfigurationInfoParams, setting);
  setting.numAttributes = attributes.size();
  setting.pPCSamplingConfigurationInfo = attributes.data();
  check(cupti_, cupti_.cuptiPCSamplingSetConfigurationAttribute(&setting));
}

void PcSampler::start() {
  SAMPLING_PARAMETERS(CUpti_PCSamplingStartParams, start);
  check(cupti_, cupti_.cuptiPCSamplingStart(&start));
}

std::vector<InstructionValue> PcSampler::stop() {
  SAMPLING_PARAMETERS(CUpti_PCSamplingStopParams, stop);
  check(cupti_, cupti_.cuptiPCSamplingStop(&stop));

  std::vector<InstructionValue> samples;
  SAMPLING_PARAMETERS(CUpti_PCSamplingGetDataParams, drain);
  drain.pcSamplingData = &drained_.data;
  do {
    drained_.data.totalNumPcs = drained_.data.remainingNumPcs = 0;
    check(cupti_, cupti_.cuptiPCSamplingGetData(&drain));
    for (size_t at = 0; at < drained_.data.totalNumPcs; at++) {
      const CUpti_PCSamplingPCData& instruction = drained_.instructions[at];
      for (size_t nth = 0; nth < instruction.stallReasonCount && instruction.functionName; nth++) {
        const CUpti_PCSamplingStallReason& stall = instruction.stallReason[nth];
        auto reason = reasons_.find(stall.pcSamplingStallReasonIndex);
        if (reason == reasons_.end() || stall.samples == 0) continue;
        samples.push_back({instruction.cubinCrc, instruction.functionName, uint32_t(instruction.pcOffset),
                           reason->second, stall.samples});
      }
    }
  } while (drained_.data.totalNumPcs > 0);
  return samples;
}

}  // namespace cudaprof
