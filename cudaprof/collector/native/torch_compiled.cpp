#include "torch_compiled.h"

#include <cstdlib>

namespace cudaprof {

bool may_be_generated(std::string_view function) {
  return function == "call" || function == "Runner.call" || function.rfind("partition_", 0) == 0;
}

// torch._inductor.codecache.PyCodeCache.linemaps[file] is two sequences: the lines at which stretches of generated
// code begin, in rising order, and each stretch's traceback.
std::string compiled_traceback(const PythonLayout& layout, Address globals, const std::string& file, int line) {
  PythonObjects objects(layout);
  Address holder = objects.value_of(globals, "torch");
  for (const char* attribute : {"_inductor", "codecache", "PyCodeCache", "linemaps"})
    if (holder) holder = objects.own_attribute(holder, attribute);
  std::vector<Address> map = objects.elements(objects.value_of(holder, file));
  if (map.size() != 2) return "";

  std::vector<Address> first_lines = objects.elements(map[0]), tracebacks = objects.elements(map[1]);
  Address traceback = 0;
  for (size_t at = 0; at < first_lines.size() && at < tracebacks.size(); at++)
    if (objects.small_number(first_lines[at]) <= uint32_t(line)) traceback = tracebacks[at];
  return objects.text(traceback);
}

std::vector<std::pair<std::string, int>> lines_in(const std::string& traceback) {
  constexpr std::string_view BEFORE_FILE = "File \"", BEFORE_LINE = "\", line ";
  std::vector<std::pair<std::string, int>> lines;
  for (size_t start = 0; (start = traceback.find(BEFORE_FILE, start)) != traceback.npos;) {
    start += BEFORE_FILE.size();
    size_t end = traceback.find(BEFORE_LINE, start);
    if (end == traceback.npos) break;
    lines.emplace_back(traceback.substr(start, end - start), strtol(&traceback[end + BEFORE_LINE.size()], nullptr, 10));
  }
  return lines;
}

}  // namespace cudaprof
