// Runs a tool, such as the debugger, for one connection. Nothing that the tool starts outlives it or the connection.
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <ctime>

#include "agent.h"
#include "agent_family.h"

namespace cudaprof::agent {
namespace {

constexpr int POLL_MS = 20;
// Given time, cuda-gdb notices the end of its input and removes its temporary files.
constexpr int64_t GRACE_NS = 1'000'000'000;
// A process that is stuck in a driver outlasts even SIGKILL.
constexpr int64_t DYING_NS = 5'000'000'000;
constexpr int CANNOT_START = 127;
constexpr int SIGNALLED = 128;

// It waits a moment for that. It reads nothing, since the input is the tool's.
bool input_has_ended() {
  pollfd input{0, POLLRDHUP, 0};
  return poll(&input, 1, POLL_MS) > 0;
}

// Returns the tool's exit status, as a shell would report it.
int await_end(pid_t tool) {
  int64_t give_up_ns = 0;
  while (!give_up_ns || clock_ns(CLOCK_MONOTONIC) < give_up_ns) {
    int how;
    for (pid_t ended; (ended = waitpid(-1, &how, WNOHANG)) > 0;)
      if (ended == tool) return WIFSIGNALED(how) ? SIGNALLED + WTERMSIG(how) : WEXITSTATUS(how);
    if (give_up_ns) poll(nullptr, 0, POLL_MS);
    else if (input_has_ended()) give_up_ns = clock_ns(CLOCK_MONOTONIC) + GRACE_NS;
  }
  return SIGNALLED + SIGKILL;
}

}  // namespace

int tend(char** command) {
  Family family;
  pid_t tool = fork();
  if (tool == 0) execvp(command[0], command);
  if (tool <= 0) {
    perror(command[0]);
    return CANNOT_START;
  }
  family.note_program(tool);
  int status = await_end(tool);
  int64_t give_up_ns = clock_ns(CLOCK_MONOTONIC) + DYING_NS;
  while (!family.is_empty() && clock_ns(CLOCK_MONOTONIC) < give_up_ns) {
    family.send(SIGKILL);
    poll(nullptr, 0, POLL_MS);
  }
  return status;
}

}  // namespace cudaprof::agent
