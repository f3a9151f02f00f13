#include "spool.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <functional>

#include "lineage.h"

namespace cudaprof {
namespace {

// Above the numbers that programs and shells pick for themselves with dup2.
constexpr int HIGH_DESCRIPTOR = 700;
constexpr uint64_t MOST_RESERVED_BYTES = 64 << 20;
// Those that system/launcher.py and rank_variables.py go by.
constexpr const char* LAUNCHER_VARIABLES[] = {
    "RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RESTART_COUNT",
    "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid",
    "PMI_RANK", "PMI_SIZE", "PMI_KVSNAME", "PMI_JOBID", "PBS_JOBID",
    "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT",
    "LOCAL_RANK", "LOCAL_WORLD_SIZE", "NODE_RANK", "GROUP_RANK", "OMPI_MCA_orte_precondition_transports"};

int write_all(int fd, const void* data, size_t bytes, uint64_t offset) {
  for (size_t done = 0; done < bytes;) {
    ssize_t written = pwrite(fd, static_cast<const char*>(data) + done, bytes - done, offset + done);
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) done += written;
  }
  return 0;
}

}  // namespace

uint64_t hash(std::string_view bytes) { return std::max<uint64_t>(std::hash<std::string_view>{}(bytes), 1); }

void Batch::add_text(format::Kind kind, uint64_t id, std::string_view text) {
  add(kind, format::Text{id, uint32_t(text.size())});
  chunks_[size_t(kind)].append(text);
}

Spool::Spool(const std::string& folder) {
  header_.pid = getpid();
  do {  // Containers and hosts that share the folder may have the same pids.
    header_.start_ns = wall_ns();
    std::string path = folder + "/" + std::to_string(header_.pid) + "-" + std::to_string(header_.start_ns) + ".spool";
    fd_ = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (fd_ < 0 && errno == EEXIST);
  if (int high = fcntl(fd_, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR); high >= 0) {
    close(fd_);
    fd_ = high;
  }
  struct stat file;
  if (fstat(fd_, &file) != 0 || room_for(0) == EFBIG) {
    stopped_ = true;
    return;
  }
  device_ = file.st_dev;
  inode_ = file.st_ino;
  flock(fd_, LOCK_EX);  // Tells the recorder that this process still runs.
  write_header();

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

// Recording stops short of a full disk: the program may need the rest, and so do the session's tables.
int Spool::room_for(size_t bytes) {
  rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size_ + bytes > limit.rlim_cur) return EFBIG;  // Or SIGXFSZ kills.
  struct statvfs disk;
  if (fstatvfs(fd_, &disk) != 0 || disk.f_blocks == 0) return 0;
  uint64_t reserved = std::min<uint64_t>(MOST_RESERVED_BYTES, disk.f_blocks * disk.f_frsize / 10) + size_ / 2;
  uint64_t free_blocks = geteuid() == 0 ? disk.f_bfree : disk.f_bavail;
  return free_blocks * disk.f_frsize < reserved + bytes ? ENOSPC : 0;
}

// A program that closes every descriptor may since have opened a file of its own under our number.
bool Spool::owns_descriptor() const {
  struct stat file;
  return fstat(fd_, &file) == 0 && file.st_dev == device_ && file.st_ino == inode_;
}

void Spool::write_header() { write_all(fd_, &header_, sizeof header_, 0); }

void Spool::append(Batch& batch) {
  size_t bytes = 0;
  for (const std::string& chunk : batch.chunks_) bytes += chunk.empty() ? 0 : sizeof(format::Chunk) + chunk.size();
  if (bytes == 0) return;

  std::lock_guard lock(mutex_);
  if (!stopped_ && !owns_descriptor()) stopped_ = true;
  if (!stopped_) {
    int error = room_for(bytes);
    for (size_t kind = 0; kind < batch.chunks_.size() && !error; kind++) {
      const std::string& records = batch.chunks_[kind];
      if (records.empty()) continue;
      format::Chunk chunk{format::Kind(kind), uint32_t(records.size())};
      error = write_all(fd_, &chunk, sizeof chunk, size_);
      if (!error) error = write_all(fd_, records.data(), records.size(), size_ + sizeof chunk);
      size_ += sizeof chunk + records.size();
    }
    if (!error) kernels_ += batch.chunks_[size_t(format::Kind::Kernel)].size() / sizeof(format::Kernel);
    header_.kernels = kernels_;
    header_.stop_errno = error;
    stopped_ = error != 0;
    write_header();
  }
  for (std::string& chunk : batch.chunks_) chunk.clear();
}

void Spool::note(std::string_view key, std::string_view value) {
  Batch batch;
  batch.add_text(format::Kind::Note, wall_ns(), std::string(key).append("=").append(value));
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

void Spool::mark_finished(bool seal) {
  std::lock_guard lock(mutex_);
  if (stopped_ || !owns_descriptor()) return;
  header_.finished_bytes = size_;
  write_header();
  stopped_ = seal;
}

void Spool::abandon() {
  stopped_ = true;
  if (owns_descriptor()) close(fd_);
}

}  // namespace cudaprof
