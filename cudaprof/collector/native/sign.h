// An empty file whose name says something. Others need only list the folder, and renaming works on a full disk.
#pragma once
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <initializer_list>
#include <string>

namespace cudaprof {

class Sign {
 public:
  // The file is named `stem`.WORD.NUMBER...`suffix`, with dots between the parts.
  Sign(std::string stem, std::string suffix) : stem_(std::move(stem)), suffix_(std::move(suffix)) {}

  void show(const char* word, std::initializer_list<int64_t> numbers) {
    std::string path = stem_ + "." + word;
    for (int64_t number : numbers) path += "." + std::to_string(number);
    path += suffix_;
    bool is_renamed = !path_.empty() && rename(path_.c_str(), path.c_str()) == 0;
    if (!is_renamed) {
      remove();
      if (int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666); fd >= 0) close(fd);
    }
    path_ = path;
  }

  bool is_shown() const { return !path_.empty(); }

  void remove() {
    if (!path_.empty()) unlink(path_.c_str());
    path_.clear();
  }

 private:
  const std::string stem_, suffix_;
  std::string path_;
};

}  // namespace cudaprof
