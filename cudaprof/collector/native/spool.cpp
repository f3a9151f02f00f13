#include "spool.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <functional>

#include "lineage.h"

namespace cudaprof {
namespace {

constexpr size_t MOST_UNWRITTEN_BYTES = 64 << 20;
// Those that system/launcher.py and rank_variables.py go by.
constexpr const char* LAUNCHER_VARIABLES[] = {
    "RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RESTART_COUNT",
    "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid",
    "PMI_RANK", "PMI_SIZE", "PMI_KVSNAME", "PMI_JOBID", "PBS_JOBID",
    "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT",
    "LOCAL_RANK", "LOCAL_WORLD_SIZE", "NODE_RANK", "GROUP_RANK", "OMPI_MCA_orte_precondition_transports"};

Batch note_of(std::string_view key, std::string_view value) {
  Batch batch;
  batch.add_text(format::Kind::Note, wall_ns(), std::string(key).append("=").append(value));
  return batch;
}

}  // namespace

uint64_t hash(std::string_view bytes) { return std::max<uint64_t>(std::hash<std::string_view>{}(bytes), 1); }

uint64_t lasting_name(Batch& batch, std::string_view text) {
  batch.add_text(format::Kind::Name, hash(text), text);
  return hash(text);
}

Spool::Spool(const Settings& settings) {
  header_.pid = getpid();
  int error = 0;
  do {  // Containers and hosts that share the folder may have the same pids.
    header_.start_ns = wall_ns();
    stem_ = settings.spool_folder + "/" + std::to_string(header_.pid) + "-" + std::to_string(header_.start_ns);
    error = file_.create(stem_ + ".spool");
  } while (error == EEXIST);
  if (settings.stands_by()) segments_.emplace(stem_, settings.flight_ns ? settings.flight_mib << 20 : UINT64_MAX);
  if (error || file_.room_for(sizeof header_, 0) == EFBIG) {
    stopped_ = true;
    return;
  }
  file_.lock();
  if (file_.append(bytes_of(header_)) != 0) {
    stopped_ = true;
    return;
  }

  char host[256] = "";
  gethostname(host, sizeof host - 1);
  note("host", host);
  note("program", program_invocation_short_name);
  note_launcher();
  for (const auto& [key, value] : lineage_notes()) note(key, value);
}

void Spool::note_launcher() {
  for (const char* variable : LAUNCHER_VARIABLES)
    if (const char* value = getenv(variable)) note("launcher", std::string(variable) + "=" + value);
}

void Spool::write_header() { file_.write_at(0, bytes_of(header_)); }

void Spool::append(Batch& events) {
  size_t kernel_count = events.kernel_count();
  std::string chunks = events.take_chunks();
  if (chunks.empty()) return;
  if (!segments_) return write(chunks, kernel_count);
  if (stopped_ || !segments_->is_open()) return;
  segments_->append(chunks);
  write("", kernel_count);
}

void Spool::append_lasting(Batch& batch) {
  std::string chunks = batch.take_chunks();
  if (!chunks.empty()) write(chunks, 0);
}

void Spool::write(std::string_view chunks, size_t kernel_count) {
  std::lock_guard lock(mutex_);
  if (!stopped_ && !file_.is_ours()) stopped_ = true;
  if (stopped_) return;
  if (!unwritten_.empty()) chunks = unwritten_.append(chunks);
  int error = chunks.empty() ? 0 : file_.room_for(chunks.size(), file_.size());
  if (!error) error = file_.append(chunks);

  if (!error) {
    unwritten_.clear();
    kernels_ += kernel_count;
  } else if (segments_ && chunks.size() < MOST_UNWRITTEN_BYTES) {
    if (unwritten_.empty()) unwritten_ = chunks;
  } else {
    stopped_ = true;
  }
  header_.kernels = kernels_;
  header_.stop_errno = error;
  write_header();
}

void* Spool::map_chunk(format::Kind kind, uint32_t bytes) {
  std::string chunk = std::string(bytes_of(format::Chunk{kind, bytes})).append(bytes, '\0');
  std::lock_guard lock(mutex_);
  if (stopped_ || !file_.is_ours() || !file_.can_be_mapped()) return nullptr;
  if (file_.room_for(chunk.size(), file_.size()) != 0 || file_.append(chunk) != 0) return nullptr;
  return file_.map(file_.size() - bytes, bytes);
}

void Spool::note(std::string_view key, std::string_view value) {
  Batch batch = note_of(key, value);
  append_lasting(batch);
}

void Spool::note_now(std::string_view key, std::string_view value) {
  Batch batch = note_of(key, value);
  append(batch);
}

void Spool::note_clock_offset(int64_t offset_ns) {
  {
    std::lock_guard lock(mutex_);
    header_.has_other_clock = 1;
  }
  note("clock_offset", std::to_string(offset_ns));
}

bool Spool::first_sight(uint64_t id) {
  std::atomic<uint64_t>& slot = seen_[id % seen_.size()];
  return slot.load(std::memory_order_relaxed) != id && slot.exchange(id) != id;
}

uint64_t Spool::name(Batch& batch, std::string_view text) {
  uint64_t id = hash(text);
  if (first_sight(id)) batch.add_text(format::Kind::Name, id, text);
  return id;
}

void Spool::begin_segment(int64_t start_ns) {
  segments_->begin(start_ns);
  for (std::atomic<uint64_t>& slot : seen_) slot.store(0, std::memory_order_relaxed);
}

void Spool::mark_finished(bool seal) {
  std::lock_guard lock(mutex_);
  if (stopped_ || !file_.is_ours()) return;
  header_.finished_bytes = file_.size();
  write_header();
  stopped_ = seal;
}

void Spool::abandon() {
  stopped_ = true;
  file_.close();
  if (segments_) segments_->abandon();
}

}  // namespace cudaprof
