// Finds the CPython of this process, and knows where each version keeps what a stack is made of.
#pragma once
#include <optional>
#include <string>

#include "memory_readers.h"

namespace cudaprof {

// Offsets in bytes, as `offsetof` gives them with each version's headers, on 64 bits and with the GIL.
struct PythonLayout {
  int minor;
  // In a thread state: its innermost frame or, in 3.11 and 3.12, the C frame that holds it at `cframe_frame`.
  size_t thread_frame;
  std::optional<size_t> cframe_frame;
  // In a frame.
  size_t frame_previous, frame_code, frame_globals, frame_instruction, frame_owner, frame_locals;
  // In a code object.
  size_t code_file, code_name, code_first_line, code_line_table, code_first_traceable, code_size;
  // Where the characters of a string begin, and the items of a tuple.
  size_t ascii_characters, wide_characters, tuple_items;
};

// Offsets that all those versions share.
namespace python {
constexpr size_t OBJECT_TYPE = 8, OBJECT_SIZE = 16;
constexpr size_t TYPE_NAME = 24, TYPE_BASIC_SIZE = 32, TYPE_FLAGS = 168, TYPE_DICT = 264, TYPE_DICT_OFFSET = 288;
constexpr size_t BYTES_CONTENT = 32, STRING_HASH = 24, STRING_STATE = 32;
constexpr size_t DICT_KEYS = 32, DICT_VALUES = 40;
// From 3.14 on, references in a frame have flags in their lowest bits.
constexpr Address REFERENCE_MASK = ~Address(3);
}  // namespace python

struct Interpreter {
  PythonLayout layout;
  Address code_type;
  // Both may be called without the GIL.
  void* (*own_thread_state)();
  int (*is_finalizing)();
};

struct FoundInterpreter {
  // Empty if the process has no Python.
  std::string version;
  // Absent too if the layout of that version, or of this build, is not known.
  std::optional<Interpreter> interpreter;
};

FoundInterpreter find_interpreter();

}  // namespace cudaprof
