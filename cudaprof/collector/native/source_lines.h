// Copies the text of each line that a stack names, so that a session shows it on any machine and after any edit.
#pragma once
#include <map>
#include <set>

#include "stack_log.h"

namespace cudaprof {

class SourceLines {
 public:
  explicit SourceLines(StackLog& log);

  // Quick, and for any thread. The file is read at the next flush.
  void want(const std::string& file, int line);
  void flush();

  // From which relative paths count.
  const std::string directory;

 private:
  std::string read_unchanged(const std::string& file) const;

  StackLog& log_;
  const int64_t process_started_ns_;
  // Held through a flush, so that the last one waits for any other.
  std::mutex flushing_;
  std::mutex mutex_;
  std::map<std::string, std::set<int>> wanted_;
};

}  // namespace cudaprof
