// Tells a connection how a run goes, and passes its wishes on. It may end at any time without harm to the run.
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "agent.h"
#include "spool_format.h"

namespace cudaprof::agent {
namespace {

constexpr int POLL_MS = 20;
constexpr int64_t STATUS_EVERY_NS = 200'000'000;

// A letter, the length in four bytes, and the data: 1 and 2 for the outputs, s for the status, e for the end.
void send(char kind, const std::string& data) {
  uint32_t bytes = data.size();
  std::string frame = kind + std::string(reinterpret_cast<char*>(&bytes), sizeof bytes) + data;
  if (!write_all(1, frame.data(), frame.size())) exit(1);
}

uint64_t kernel_count(const std::string& folder) {
  uint64_t count = 0;
  for (const std::string& path : spools_in(folder)) {
    format::Header header;
    int fd = open(path.c_str(), O_RDONLY);
    if (read(fd, &header, sizeof header) == sizeof header) count += header.kernels;
    close(fd);
  }
  return count;
}

// One name may lead to several login nodes that share a home, and those cannot see each other's processes.
bool is_watched(const std::string& folder, const std::string& journal) {
  char host[256] = "";
  gethostname(host, sizeof host - 1);
  if (journal.find(std::string(" ") + host + "\n") == journal.npos) return true;
  return read_file("/proc/" + std::to_string(atoi(journal.c_str())) + "/cmdline").find(folder) != journal.npos;
}

}  // namespace

int follow(const std::string& folder, uint64_t output_from, uint64_t errors_from) {
  uint64_t sent[] = {output_from, errors_from};
  char piece[1 << 16];
  for (int64_t status_at_ns = 0;;) {
    std::string journal = read_file(folder + "/journal");
    if (journal.empty()) return send('e', ""), 0;
    bool has_ended = journal[journal.find('\n') + 1] != ' ' || !is_watched(folder, journal), has_more = false;
    for (int at : {0, 1}) {
      int fd = open((folder + (at ? "/errors" : "/output")).c_str(), O_RDONLY);
      if (ssize_t bytes = pread(fd, piece, sizeof piece, sent[at]); bytes > 0)
        send('1' + at, {piece, size_t(bytes)}), sent[at] += bytes, has_more |= bytes == sizeof piece;
      close(fd);
    }
    if (int64_t now_ns = clock_ns(CLOCK_REALTIME); now_ns >= status_at_ns || (has_ended && !has_more)) {
      status_at_ns = now_ns + STATUS_EVERY_NS;
      int64_t elapsed_ns = now_ns - atoll(&journal[journal.find(' ') + 1]);
      send('s', std::to_string(elapsed_ns) + " " + std::to_string(kernel_count(folder)));
    }
    if (has_ended && !has_more) return send('e', read_file(folder + "/journal")), 0;
    if (pollfd wishes{0, POLLIN, 0}; poll(&wishes, 1, has_more ? 0 : POLL_MS) > 0) {
      ssize_t bytes = read(0, piece, sizeof piece);
      if (bytes <= 0) return 0;
      int fd = open((folder + "/signals").c_str(), O_WRONLY | O_APPEND);
      write_all(fd, piece, bytes), close(fd);
    }
  }
}

}  // namespace cudaprof::agent
