#include "pool_errors.h"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>

#include "guarded.h"
#include "imports.h"

namespace cudaprof {
namespace {

using format::Allocator;

// The libraries that raise the errors. jaxlib's has had two names.
constexpr std::pair<Allocator, std::string_view> LIBRARIES[] = {{Allocator::Xla, "/libjax_common.so"},
                                                                {Allocator::Xla, "/xla_extension.so"},
                                                                {Allocator::CuPy, "/cupy/cuda/memory.cpython"}};
// Only errors of these classes are asked for their text.
constexpr std::string_view ERROR_CLASSES[] = {"JaxRuntimeError", "XlaRuntimeError", "OutOfMemoryError"};
// What stands before the size in a message.
constexpr std::string_view XLA_WORDS[] = {"Out of memory while trying to allocate ", "Failed to allocate request for "};
constexpr std::string_view CUPY_WORDS = "Out of memory allocating ";

// Python's own functions. A library that raises an error holds the GIL, so they may be called from our hooks.
struct {
  void (*set_string)(void* error_class, const char* message);
  void (*set_object)(void* error_class, void* error);
  void* (*pending_error)();
  const char* (*class_name)(void* error_class);
  void* (*text_of)(void* object);
  const char* (*utf8_of)(void* text);
  void (*release)(void* object);
} python;

// Null in a forked child, which inherits the redirection but records nothing.
std::atomic<MemoryLog*> memory_log{nullptr};
// For each allocator, the device of its latest segment.
std::atomic<uint8_t> devices[size_t(Allocator::CuPy) + 1];

template <typename Function>
bool find_in_python(Function& function, const char* name) {
  function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
  dlerror();  // The program must not find our error as its own.
  return function != nullptr;
}

bool find_python() {
  pthread_atfork(nullptr, nullptr, [] { memory_log = nullptr; });
  return find_in_python(python.set_string, "PyErr_SetString") && find_in_python(python.set_object, "PyErr_SetObject") &&
         find_in_python(python.pending_error, "PyErr_Occurred") &&
         find_in_python(python.class_name, "PyExceptionClass_Name") && find_in_python(python.text_of, "PyObject_Str") &&
         find_in_python(python.utf8_of, "PyUnicode_AsUTF8") && find_in_python(python.release, "Py_DecRef");
}

// Returns what follows these words in the text, which is empty if they are not there.
std::string_view after(std::string_view text, std::string_view words) {
  size_t at = text.find(words);
  return at == text.npos ? "" : text.substr(at + words.size());
}

// Reads the number at the start of a text such as "1,024 bytes" or "2.50GiB". The program's locale must play no part.
int64_t leading_number(std::string_view text) {
  std::string_view digits = text.substr(0, text.find_first_not_of("0123456789,."));
  double number = 0;
  for (char digit : digits)
    if (digit != ',' && digit != '.') number = 10 * number + (digit - '0');
  for (size_t decimals = after(digits, ".").size(); decimals > 0; decimals--) number /= 10;

  constexpr std::string_view PREFIXES = "KMGTP";
  std::string_view unit = text.substr(digits.size(), 3);
  size_t prefix = unit.size() == 3 && unit.substr(1) == "iB" ? PREFIXES.find(unit[0]) : PREFIXES.npos;
  if (prefix != PREFIXES.npos) number *= int64_t(1) << 10 * (prefix + 1);
  return int64_t(std::min(number, 1e18));
}

void note_request(Allocator allocator, std::string_view request) {
  MemoryLog* log = memory_log;
  int64_t bytes = leading_number(request);
  if (!log || bytes <= 0) return;
  uint8_t device = devices[size_t(allocator)];
  std::string_view first_line = request.substr(0, request.find('\n'));
  for (std::string_view words : {" on device ", " on device ordinal "})
    if (std::string_view named = after(first_line, words); !named.empty()) device = leading_number(named);
  log->note_failure({0, bytes, device, format::MemoryKind::Tensor, allocator});
}

void note_message(std::string_view class_name, std::string_view message) {
  // JAX has CuPy's words for the host's memory.
  if (class_name.find("OutOfMemoryError") != class_name.npos)
    return note_request(Allocator::CuPy, after(message, CUPY_WORDS));
  for (std::string_view words : XLA_WORDS)
    if (std::string_view request = after(message, words); !request.empty())
      return note_request(Allocator::Xla, request);
}

void on_set_string(void* error_class, const char* message) {
  guarded([&] { note_message("", message); });
  python.set_string(error_class, message);
}

void on_set_object(void* error_class, void* error) {
  std::string_view class_name = error_class ? python.class_name(error_class) : "";
  auto is_its_class = [&](std::string_view name) { return class_name.find(name) != class_name.npos; };
  if (error && std::any_of(std::begin(ERROR_CLASSES), std::end(ERROR_CLASSES), is_its_class) &&
      !python.pending_error()) {
    // Should one of these calls fail, the error that is set below replaces its own.
    void* text = python.text_of(error);
    if (const char* message = text ? python.utf8_of(text) : nullptr)
      guarded([&] { note_message(class_name, message); });
    python.release(text);
  }
  python.set_object(error_class, error);
}

}  // namespace

void follow_pool_errors(MemoryLog& log, Allocator allocator, uint8_t device) {
  static std::atomic<bool> is_followed[std::size(devices)];
  static const bool has_python = find_python();
  devices[size_t(allocator)] = device;
  if (!has_python || is_followed[size_t(allocator)]) return;
  memory_log = &log;
  for (auto [owner, library] : LIBRARIES) {
    if (owner != allocator || !redirect_import(library, "PyErr_SetString", reinterpret_cast<void*>(on_set_string)))
      continue;
    redirect_import(library, "PyErr_SetObject", reinterpret_cast<void*>(on_set_object));
    is_followed[size_t(allocator)] = true;
  }
}

}  // namespace cudaprof
