// The only place where the agent signals another process. cudaprof/system/family.py does it on the user's machine.
#pragma once
#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace cudaprof::agent {

// `pid` is a name in /proc, which another PID namespace may have mounted. The start time tells it from a later process.
struct Process {
  pid_t pid = 0;
  uint64_t start_ticks = 0;

  bool operator==(const Process& other) const { return pid == other.pid && start_ticks == other.start_ticks; }
};

// All that this process has started. It adopts their orphans, so every one of them stays its descendant.
class Family {
 public:
  Family();

  // Notes the child that fork has just given.
  void note_program(pid_t child);
  // Adds the processes that write these spools but that something else has started, as a container engine does.
  void adopt_collectors(const std::vector<std::string>& spools);

  bool is_empty();
  // Parents first. A shell whose child ended before it would go on with its script.
  void send(int number);
  void send_to_program_group(int number);

 private:
  struct Status;
  static Status read_status(pid_t pid);
  static std::vector<Status> all_statuses();
  std::vector<Status> members();
  void send_to(const Process& process, int number) const;

  Process self_;
  Process program_;
  pid_t child_ = 0;
  bool proc_is_ours_ = false;
  std::vector<Process> adopted_;
};

}  // namespace cudaprof::agent
