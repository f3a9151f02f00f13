// The program that records on another host, where there may be no Python. cudaprof/collector/agent.py speaks to it.
// It has no global objects: started through an old glibc's entry point, it would not have them constructed.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

namespace cudaprof::agent {

// In a run's `signals` file, where any other byte is a signal's number.
constexpr char STOP = 's';

int probe();
int devices();
int start(const std::string& folder);
int follow(const std::string& folder, uint64_t output_from, uint64_t errors_from);
int terminal();
int tend(char** command);

int64_t clock_ns(int clock);
bool write_all(int fd, const void* data, size_t bytes);
std::string read_all(int fd);
std::string read_file(const std::string& path);
std::vector<std::string> names_in(const std::string& folder);
std::vector<std::string> spools_in(const std::string& folder);
// Our end and the program's. A terminal has no input, and leaves line ends alone.
bool open_channel(bool is_terminal, int ends[2]);

}  // namespace cudaprof::agent
