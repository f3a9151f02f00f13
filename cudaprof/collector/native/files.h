// Reading files and links. What cannot be read is empty.
#pragma once
#include <fcntl.h>
#include <unistd.h>

#include <string>

namespace cudaprof {

inline std::string read_file(const std::string& path) {
  std::string text;
  int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return text;
  char piece[4096];
  for (ssize_t bytes; (bytes = read(fd, piece, sizeof piece)) > 0;) text.append(piece, bytes);
  close(fd);
  return text;
}

inline std::string read_link(const std::string& path) {
  char target[4096];
  ssize_t bytes = readlink(path.c_str(), target, sizeof target);
  return std::string(target, bytes < 0 ? 0 : bytes);
}

}  // namespace cudaprof
