// Runs a program apart from the connection, and watches it as collector/run.py does on the user's own machine.
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "agent.h"
#include "agent_family.h"

namespace cudaprof::agent {
namespace {

constexpr int POLL_MS = 20;
constexpr int64_t KILL_AFTER_NS = 5'000'000'000, BACKGROUND_GRACE_NS = 2'000'000'000;
constexpr size_t JOURNAL_BYTES = 400;

// It comes as words that end in NUL. The first letter of each says what the rest is.
struct Job {
  std::string folder = ".", channels;  // For each output, t for a terminal or p for a pipe.
  int64_t limit_ns = 0;
  std::vector<std::string> arguments, variables;
  bool is_whole = false;

  explicit Job(const std::string& words) {
    for (size_t at = 0; at < words.size(); at += strlen(&words[at]) + 1) {
      const char *word = &words[at], *rest = word + 1;
      if (*word == 'a') arguments.push_back(rest);
      else if (*word == 'd') folder = rest;
      else if (*word == 'c') channels = rest;
      else if (*word == 'l') limit_ns = atoll(rest);
      else if (*word == '.') is_whole = true;
      else variables.push_back(word);
    }
  }

  // = sets a variable, + appends to a list, and @ adds the time of the start to a number.
  void set_variables(int64_t started_ns) const {
    for (const std::string& word : variables) {
      size_t equals = word.find('=', 1);
      std::string name = word.substr(1, equals - 1), value = word.substr(equals + 1);
      if (const char* old = getenv(name.c_str()); word[0] == '+' && old && *old) value = old + (":" + value);
      if (word[0] == '@') value = std::to_string(started_ns + atoll(value.c_str()));
      setenv(name.c_str(), value.c_str(), 1);
    }
  }
};

class Run {
 public:
  Run(const std::string& folder, const Job& job) : folder_(folder), job_(job) {}

  // Gives why it could not.
  std::string start() {
    journal_ = create("journal"), signals_ = create("signals");
    if (!note("")) return failure("disk");
    int ends[2][2], report[2];
    for (size_t at = 0; at < job_.channels.size(); at++) {
      if (!open_channel(job_.channels[at] == 't', ends[at]) && !open_channel(false, ends[at])) return failure("disk");
      sources_[at].fd = ends[at][0], outputs_[at] = create(at ? "errors" : "output");
    }
    if (pipe2(report, O_CLOEXEC) || (program_ = fork()) < 0) return failure("program");
    if (!program_) become_program(ends[0][1], ends[job_.channels.size() - 1][1], report[1]);
    family_.note_program(program_);
    close(report[1]);
    for (size_t at = 0; at < job_.channels.size(); at++) close(ends[at][1]);
    return read_all(report[0]);
  }

  void watch() {
    int64_t ended_ns = -1;
    int status = 0;
    for (bool has_children = true; ended_ns < 0 || waits_for_background(ended_ns, has_children);) {
      copy_output(POLL_MS);
      obey();
      int how;
      pid_t ended;
      while ((ended = waitpid(-1, &how, WNOHANG)) > 0)
        if (ended == program_) ended_ns = elapsed_ns(), status = WIFSIGNALED(how) ? -WTERMSIG(how) : WEXITSTATUS(how);
      has_children = ended == 0;
    }
    for (int turns = 0; turns < 64 && copy_output(0); turns++) {}
    for (int fd : outputs_) fsync(fd);
    std::string left = family_.is_empty() ? " 0" : " 1";
    note(std::to_string(status) + " " + std::to_string(ended_ns) + " " + stopped_by_ + left + (lost_ ? " 1" : " 0"));
    while (sources_[0].fd >= 0 || sources_[1].fd >= 0) copy_output(-1);  // Or SIGPIPE would end what was left running.
  }

 private:
  int create(const char* name) { return open((folder_ + "/" + name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600); }
  int64_t elapsed_ns() const { return clock_ns(CLOCK_MONOTONIC) - began_ns_; }
  static std::string failure(const char* of) { return of + (" " + std::to_string(errno)); }

  // Rewritten in place, so that the ending can be noted on a full disk.
  bool note(const std::string& ending) {
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    std::string text = std::to_string(getpid()) + " " + std::to_string(started_ns_) + " " + host + "\n" + ending;
    text.resize(JOURNAL_BYTES, ' ');
    return pwrite(journal_, text.data(), text.size(), 0) == ssize_t(text.size()) && fsync(journal_) == 0;
  }

  [[noreturn]] void become_program(int output, int errors, int report) {
    setpgid(0, 0);
    dup2(output, 1), dup2(errors, 2);
    bool has_folder = chdir(job_.folder.c_str()) == 0;
    if (has_folder) {
      if (char* here = getcwd(nullptr, 0)) setenv("PWD", here, 1);
      job_.set_variables(started_ns_);
      std::vector<char*> arguments;
      for (const std::string& argument : job_.arguments) arguments.push_back(const_cast<char*>(argument.c_str()));
      arguments.push_back(nullptr);
      execvp(arguments[0], arguments.data());
    }
    std::string why = failure(has_folder ? "program" : "folder");
    write_all(report, why.data(), why.size());
    _exit(127);
  }

  bool copy_output(int timeout_ms) {
    if (poll(sources_, 2, timeout_ms) <= 0) return false;
    char piece[1 << 16];
    for (int at : {0, 1}) {
      if (!sources_[at].revents) continue;
      if (ssize_t bytes = read(sources_[at].fd, piece, sizeof piece); bytes > 0)
        lost_ |= !write_all(outputs_[at], piece, bytes);
      else
        close(sources_[at].fd), sources_[at].fd = -1;
    }
    return true;
  }

  void obey() {
    if (elapsed_ns() < next_look_ns_) return;
    next_look_ns_ = elapsed_ns() + POLL_MS * 1'000'000;
    for (char wish : read_all(signals_)) {
      if (wish == STOP) stop("user");
      else family_.send_to_program_group(wish);
    }
    if (job_.limit_ns && elapsed_ns() >= job_.limit_ns) stop("limit");
    if (kill_at_ns_ && elapsed_ns() >= kill_at_ns_) signal_all(SIGKILL);
  }

  void stop(const char* by) {
    if (kill_at_ns_) return;
    stopped_by_ = by, kill_at_ns_ = elapsed_ns() + KILL_AFTER_NS;
    signal_all(SIGTERM);
  }

  void signal_all(int number) {
    family_.adopt_collectors(open_spools());
    family_.send(number);
  }

  bool waits_for_background(int64_t ended_ns, bool has_children) {
    if (kill_at_ns_) return elapsed_ns() < kill_at_ns_ + KILL_AFTER_NS && (has_children || !family_.is_empty());
    if (has_children && elapsed_ns() < ended_ns + BACKGROUND_GRACE_NS) return true;
    return !open_spools().empty();
  }

  // Those whose process still runs: the collector holds a lock on its file.
  std::vector<std::string> open_spools() const {
    std::vector<std::string> paths;
    for (const std::string& path : spools_in(folder_)) {
      int fd = open(path.c_str(), O_RDONLY);
      if (flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) paths.push_back(path);
      close(fd);
    }
    return paths;
  }

  const std::string folder_;
  const Job& job_;
  const int64_t started_ns_ = clock_ns(CLOCK_REALTIME), began_ns_ = clock_ns(CLOCK_MONOTONIC);
  int64_t kill_at_ns_ = 0, next_look_ns_ = 0;
  pollfd sources_[2] = {{-1, POLLIN, 0}, {-1, POLLIN, 0}};
  int outputs_[2] = {-1, -1}, journal_ = -1, signals_ = -1;
  pid_t program_ = 0;
  Family family_;
  std::string stopped_by_ = "-";
  bool lost_ = false;
};

}  // namespace

// Prints nothing if the program has started, and else what failed and the error's number.
int start(const std::string& folder) {
  Job job(read_all(0));
  int report[2];
  if (!job.is_whole || pipe2(report, O_CLOEXEC)) return 1;
  if (pid_t watcher = fork()) {
    close(report[1]);
    std::string why = read_all(report[0]);
    return watcher < 0 || !write_all(1, why.data(), why.size());
  }
  setsid();
  for (int fd = 0, nothing = open("/dev/null", O_RDWR | O_CLOEXEC); fd < 3; fd++) dup2(nothing, fd);
  Run run(folder, job);
  std::string why = run.start();
  write_all(report[1], why.data(), why.size());
  close(report[1]);
  if (why.empty()) run.watch();
  return 0;
}

}  // namespace cudaprof::agent
