#include "agent.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace cudaprof::agent {

int64_t clock_ns(int clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000LL + time.tv_nsec;
}

bool write_all(int fd, const void* data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    ssize_t written = write(fd, static_cast<const char*>(data) + done, bytes - done);
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) done += written;
  }
  return true;
}

std::string read_all(int fd) {
  std::string text;
  char piece[4096];
  for (ssize_t bytes; (bytes = read(fd, piece, sizeof piece)) > 0;) text.append(piece, bytes);
  return text;
}

std::string read_file(const std::string& path) {
  int fd = open(path.c_str(), O_RDONLY);
  std::string text = read_all(fd);
  close(fd);
  return text;
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  if (DIR* listed = opendir(folder.c_str())) {
    while (dirent* entry = readdir(listed)) names.push_back(entry->d_name);
    closedir(listed);
  }
  return names;
}

std::vector<std::string> spools_in(const std::string& folder) {
  std::vector<std::string> paths;
  for (const std::string& name : names_in(folder))
    if (name.find(".spool") != name.npos) paths.push_back(folder + "/" + name);
  return paths;
}

bool open_channel(bool is_terminal, int ends[2]) {
  if (!is_terminal) return pipe2(ends, O_CLOEXEC) == 0;
  ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (ends[0] < 0 || grantpt(ends[0]) || unlockpt(ends[0])) return false;
  ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY | O_CLOEXEC);
  termios modes;
  if (tcgetattr(ends[1], &modes)) return false;
  modes.c_oflag &= ~OPOST;
  modes.c_lflag &= ~ICANON;
  modes.c_cc[VMIN] = modes.c_cc[VTIME] = 0;
  winsize size{40, 120, 0, 0};
  ioctl(ends[1], TIOCSWINSZ, &size);
  return tcsetattr(ends[1], TCSANOW, &modes) == 0;
}

// For a program under the debugger: prints a terminal's name, and then what is written to it, until its input ends.
int terminal() {
  int ends[2];
  if (!open_channel(true, ends)) return perror("No terminal can be opened"), 1;
  dprintf(1, "%s\n", ptsname(ends[0]));
  char piece[1 << 16];
  for (pollfd ready[] = {{ends[0], POLLIN, 0}, {0, POLLIN, 0}}; poll(ready, 2, -1) > 0 && ready[0].revents;) {
    ssize_t bytes = read(ends[0], piece, sizeof piece);
    if (bytes <= 0 || !write_all(1, piece, bytes)) break;
  }
  return 0;
}

}  // namespace cudaprof::agent

// The entry point's version that every glibc has.
#ifdef __aarch64__
__asm__(".symver old_entry, __libc_start_main@GLIBC_2.17");
#else
__asm__(".symver old_entry, __libc_start_main@GLIBC_2.2.5");
#endif
extern "C" int old_entry(void*, int, void*, void*, void*, void*, void*);
extern "C" int __wrap___libc_start_main(void* run, int count, void* words, void* a, void* b, void* c, void* d) {
  return old_entry(run, count, words, a, b, c, d);
}

int main(int count, char** words) {
  using namespace cudaprof::agent;
  std::string command = count > 1 ? words[1] : "";
  if (command == "probe") return probe();
  if (command == "devices") return devices();
  if (command == "terminal") return terminal();
  if (command == "tend" && count > 2) return tend(words + 2);
  if (command == "start" && count == 3) return start(words[2]);
  if (command == "follow" && count == 5) return follow(words[2], atoll(words[3]), atoll(words[4]));
  fputs("cudaprof starts this program, through ssh.\n", stderr);
  return 2;
}
