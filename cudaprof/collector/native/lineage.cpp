#include "lineage.h"

#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <ctime>
#include <string_view>

#include "files.h"
#include "spool.h"

namespace cudaprof {
namespace {

constexpr int MOST_ANCESTORS = 32;
constexpr int64_t NS_PER_SECOND = 1'000'000'000;
// Places in /proc/PID/stat, counted from the field after the program's name.
constexpr size_t PARENT = 1, GROUP = 2, START_TICKS = 19, IGNORED_SIGNALS = 30;
// Nothing else of an ancestor's environment or command line is kept, since those may hold secrets.
constexpr std::string_view NUMBERING_VARIABLES[] = {
    "RANK", "WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
    "PMI_RANK", "PMI_SIZE", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"};

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> words;
  for (size_t start = 0; start < text.size();) {
    size_t end = text.find(separator, start);
    if (end == std::string::npos) end = text.size();
    words.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return words;
}

uint64_t number(const std::string& digits) {
  uint64_t value = 0;
  for (char digit : digits) value = value * 10 + (digit - '0');
  return value;
}

// A start is known to a tick. This gives the tick's end, so that a process never seems older than it is.
int64_t started_ns(uint64_t ticks) {
  timespec uptime;
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  int64_t booted_ns = wall_ns() - (uptime.tv_sec * NS_PER_SECOND + uptime.tv_nsec);
  return booted_ns + int64_t(ticks + 1) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

// MPICH's launcher names the job in no variable. But its proxies, one on each host, all report to one port.
std::string hydra_port(const std::vector<std::string>& command) {
  bool is_proxy = command.size() > 2 && command[0].find("hydra_pmi_proxy") != std::string::npos;
  return is_proxy && command[1] == "--control-port" ? command[2] : "";
}

// A line of "key=value" for each fact.
std::string describe(const std::string& pid, const std::vector<std::string>& status, const std::string& boot) {
  std::string facts;
  auto add = [&facts](std::string_view key, const std::string& value) {
    if (value.find('\n') == std::string::npos) facts.append(key).append("=").append(value).append("\n");
  };
  std::string folder = "/proc/" + pid;
  std::string command = read_file(folder + "/cmdline");
  std::string executable = read_link(folder + "/exe");
  add("identity", boot + ":" + pid + ":" + status[START_TICKS]);
  add("started_ns", std::to_string(started_ns(number(status[START_TICKS]))));
  add("group", status[GROUP]);
  add("controls_jobs", std::to_string(number(status[IGNORED_SIGNALS]) >> (SIGTTOU - 1) & 1));
  add("executable", executable.substr(executable.rfind('/') + 1));
  add("command_hash", std::to_string(hash(command)));
  add("hydra_port", hydra_port(split(command, '\0')));
  for (const std::string& entry : split(read_file(folder + "/environ"), '\0')) {
    std::string name = entry.substr(0, entry.find('='));
    if (name == entry) continue;
    if (name == "CUDAPROF_SPOOL") add("is_recorded", "1");
    for (std::string_view wanted : NUMBERING_VARIABLES)
      if (name == wanted) add(name, entry.substr(name.size() + 1));
  }
  return facts;
}

// Empty if the process cannot be seen.
std::vector<std::string> status_of(const std::string& pid) {
  std::string line = read_file("/proc/" + pid + "/stat");
  size_t name_end = line.rfind(") ");
  if (name_end == std::string::npos) return {};
  std::vector<std::string> status = split(line.substr(name_end + 2), ' ');
  if (status.size() <= IGNORED_SIGNALS) return {};
  return status;
}

}  // namespace

int64_t own_start_ns() {
  std::vector<std::string> status = status_of("self");
  return status.empty() ? 0 : started_ns(number(status[START_TICKS]));
}

std::vector<std::pair<std::string, std::string>> lineage_notes() {
  std::vector<std::pair<std::string, std::string>> notes;
  std::string boot = read_file("/proc/sys/kernel/random/boot_id");
  boot = boot.substr(0, boot.find('\n'));
  // Not getpid(), since /proc may belong to an outer PID namespace.
  std::string pid = read_link("/proc/self");
  for (int depth = 0; depth < MOST_ANCESTORS; depth++) {
    std::vector<std::string> status = status_of(pid);
    if (status.empty()) break;
    notes.emplace_back("ancestor", describe(pid, status, boot));
    pid = status[PARENT];
  }
  return notes;
}

}  // namespace cudaprof
