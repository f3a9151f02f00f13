#include "agent_family.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <set>

#include "agent.h"

namespace cudaprof::agent {

struct Family::Status {
  Process process;
  pid_t parent = 0;
  pid_t group = 0;
  bool has_ended = true;
};

namespace {

// Old headers lack its name. It is the same on x86-64 and aarch64.
constexpr long PIDFD_SEND_SIGNAL = 424;
// The places of fields in /proc/PID/stat, counted from the one after the program's name.
enum Field { STATE = 0, PARENT = 1, GROUP = 2, THREADS = 17, START_TICKS = 19 };

std::string folder_of(pid_t pid) { return "/proc/" + std::to_string(pid); }

std::string last_part(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string read_link(const std::string& path) {
  char target[4096];
  ssize_t bytes = readlink(path.c_str(), target, sizeof target);
  return std::string(target, std::max<ssize_t>(bytes, 0));
}

std::vector<std::string> words_in(const std::string& text) {
  std::vector<std::string> words;
  for (size_t at = 0; (at = text.find_first_not_of(" \t", at)) != text.npos;) {
    size_t end = text.find_first_of(" \t", at);
    words.push_back(text.substr(at, end - at));
    at = end;
  }
  return words;
}

// A process's number in each PID namespace, from that of /proc down to the one that it lives in.
std::vector<std::string> namespace_pids(pid_t pid) {
  const std::string key = "\nNSpid:";  // Since Linux 4.1.
  std::string status = read_file(folder_of(pid) + "/status");
  size_t at = status.find(key);
  if (at == status.npos) return {std::to_string(pid)};
  at += key.size();
  return words_in(status.substr(at, status.find('\n', at) - at));
}

// A container may have the file in another folder.
bool writes_to(pid_t pid, const std::vector<std::string>& files) {
  std::string folder = folder_of(pid) + "/fd/";
  for (const std::string& descriptor : names_in(folder)) {
    std::string link = folder + descriptor;
    std::string name = last_part(read_link(link));
    for (const std::string& file : files) {
      // The name is compared first, since a look at any other file could hang on a network file system.
      if (name != last_part(file)) continue;
      struct stat mode, theirs, ours;
      // These go past glibc, whose names for them are new in 2.33.
      if (syscall(SYS_newfstatat, AT_FDCWD, link.c_str(), &mode, AT_SYMLINK_NOFOLLOW) != 0) continue;
      if (syscall(SYS_newfstatat, AT_FDCWD, link.c_str(), &theirs, 0) != 0) continue;
      if (syscall(SYS_newfstatat, AT_FDCWD, file.c_str(), &ours, 0) != 0) continue;
      if ((mode.st_mode & S_IWUSR) && theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino) return true;
    }
  }
  return false;
}

bool has_loaded_collector(pid_t pid) {
  return read_file(folder_of(pid) + "/maps").find("/libcudaprof.so") != std::string::npos;
}

}  // namespace

Family::Family() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  self_ = read_status(atoi(read_link("/proc/self").c_str())).process;
  proc_is_ours_ = namespace_pids(self_.pid) == std::vector{std::to_string(getpid())};
}

Family::Status Family::read_status(pid_t pid) {
  std::string text = read_file(folder_of(pid) + "/stat");
  std::vector<std::string> fields = words_in(text.substr(text.rfind(')') + 1));
  Status status;
  if (fields.size() <= START_TICKS) return status;
  status.process = {pid, strtoull(fields[START_TICKS].c_str(), nullptr, 10)};
  status.parent = atoi(fields[PARENT].c_str());
  status.group = atoi(fields[GROUP].c_str());
  // The state is only that of the main thread, which may end before the others.
  status.has_ended = (fields[STATE] == "Z" || fields[STATE] == "X") && atoi(fields[THREADS].c_str()) <= 1;
  return status;
}

// The oldest come first.
std::vector<Family::Status> Family::all_statuses() {
  std::vector<Status> statuses;
  for (const std::string& name : names_in("/proc"))
    if (Status status = read_status(atoi(name.c_str())); status.process.pid) statuses.push_back(status);
  std::stable_sort(statuses.begin(), statuses.end(), [](const Status& one, const Status& other) {
    return one.process.start_ticks < other.process.start_ticks;
  });
  return statuses;
}

void Family::note_program(pid_t child) {
  child_ = child;
  for (const Status& status : all_statuses())
    if (status.parent == self_.pid && namespace_pids(status.process.pid).back() == std::to_string(child))
      program_ = status.process;
}

void Family::adopt_collectors(const std::vector<std::string>& spools) {
  if (spools.empty()) return;
  for (const Status& status : all_statuses()) {
    const Process& process = status.process;
    if (std::count(adopted_.begin(), adopted_.end(), process)) continue;
    // A file server may hold a spool on a writer's behalf, but has not loaded the collector.
    if (writes_to(process.pid, spools) && has_loaded_collector(process.pid)) adopted_.push_back(process);
  }
}

std::vector<Family::Status> Family::members() {
  std::vector<Status> members;
  // Parents come first, so a number counts as a parent's only if its holder is the older of the two.
  std::set<pid_t> parents;
  for (const Status& status : all_statuses()) {
    bool is_adopted = std::count(adopted_.begin(), adopted_.end(), status.process);
    bool is_member = is_adopted || parents.count(status.parent);
    if (is_member || status.process == self_) parents.insert(status.process.pid);
    if (is_member && !status.has_ended) members.push_back(status);
  }
  return members;
}

bool Family::is_empty() { return members().empty(); }

void Family::send(int number) {
  for (const Status& member : members()) send_to(member.process, number);
}

void Family::send_to_program_group(int number) {
  for (const Status& member : members())
    if (member.group == program_.pid) send_to(member.process, number);
}

void Family::send_to(const Process& process, int number) const {
  // The open folder stands for one process for ever, so it is opened before that process is checked.
  int handle = open(folder_of(process.pid).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (handle < 0) return;
  if (read_status(process.pid).process == process && syscall(PIDFD_SEND_SIGNAL, handle, number, nullptr, 0) != 0) {
    // From a kernel before 5.1, or from a container whose filter does not know the call.
    bool lacks_pidfd = errno == ENOSYS || errno == EPERM;
    // Linux gives pids out in turn, so it would have to go through all of them between the check and the signal.
    if (lacks_pidfd && proc_is_ours_) kill(process.pid, number);
    // Our own child keeps its number until we have waited for it, and is no member after that.
    else if (lacks_pidfd && process == program_) kill(child_, number);
  }
  close(handle);
}

}  // namespace cudaprof::agent
