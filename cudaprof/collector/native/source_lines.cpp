#include "source_lines.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "files.h"
#include "lineage.h"

namespace cudaprof {
namespace {

constexpr off_t LARGEST_FILE_BYTES = 8 << 20;
constexpr size_t LONGEST_LINE_BYTES = 400;

// As Python counts them: a line ends in \n, \r\n or \r.
std::vector<std::string_view> lines_of(std::string_view text) {
  constexpr std::string_view BYTE_ORDER_MARK = "\xef\xbb\xbf";
  if (text.substr(0, BYTE_ORDER_MARK.size()) == BYTE_ORDER_MARK) text.remove_prefix(BYTE_ORDER_MARK.size());
  std::vector<std::string_view> lines;
  for (size_t start = 0; start < text.size();) {
    size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    lines.push_back(text.substr(start, end - start));
    start = end + (text.substr(end, 2) == "\r\n" ? 2 : 1);
  }
  return lines;
}

}  // namespace

SourceLines::SourceLines(StackLog& log)
    : directory(read_link("/proc/self/cwd")), log_(log), process_started_ns_(own_start_ns()) {}

void SourceLines::want(const std::string& file, int line) {
  if (file.empty() || line <= 0 || !log_.first_sight(mix(hash(file), line))) return;
  std::lock_guard lock(mutex_);
  wanted_[file].insert(line);
}

// People edit a script for the next run while this one goes on. Its lines are then not those that Python has loaded.
std::string SourceLines::read_unchanged(const std::string& file) const {
  std::string path = file[0] == '/' ? file : directory + "/" + file;
  struct stat status;
  // By its number, since glibc had no function of this name before 2.33.
  if (syscall(SYS_newfstatat, AT_FDCWD, path.c_str(), &status, 0) != 0) return "";
  int64_t changed_ns = status.st_mtim.tv_sec * 1'000'000'000LL + status.st_mtim.tv_nsec;
  if (!S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE_BYTES || changed_ns > process_started_ns_) return "";
  return read_file(path);
}

void SourceLines::flush() {
  std::lock_guard flushing(flushing_);
  std::map<std::string, std::set<int>> wanted;
  {
    std::lock_guard lock(mutex_);
    wanted.swap(wanted_);
  }
  for (const auto& [file, numbers] : wanted) {
    std::string text = read_unchanged(file);
    std::vector<std::string_view> lines = lines_of(text);
    for (size_t number : numbers) {
      if (number > lines.size() || lines[number - 1].empty()) continue;
      uint64_t kept = log_.name(lines[number - 1].substr(0, LONGEST_LINE_BYTES));
      log_.add_lasting(format::Kind::SourceLine, format::SourceLine{log_.name(file), kept, uint32_t(number)});
    }
  }
}

}  // namespace cudaprof
