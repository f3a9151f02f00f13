#include "python_stack.h"

#include <algorithm>

#include "python_lines.h"
#include "torch_compiled.h"

namespace cudaprof {
namespace {

using namespace python;

// Of a deeper stack, the innermost frames are kept.
constexpr size_t MOST_FRAMES = 1024;
constexpr size_t INSTRUCTION_BYTES = 2, LONGEST_LINE_TABLE_BYTES = 1 << 24;
// Frames with this owner, or a higher one, stand for C code.
constexpr uint8_t OWNED_BY_INTERPRETER = 3;
// Since 3.12 each code object has a number of its own here, or 0 once the numbers have run out.
constexpr size_t CODE_VERSION = 92;

// The terms of the sum do not wait for each other, which makes this several times as quick as a chain of `mix`.
template <typename Memory>
uint64_t hash_bytes(Memory& memory, Address start, size_t count) {
  constexpr size_t WORD = sizeof(uint64_t);
  uint64_t sum = count;
  // The last pair read begins up to two words before the bytes, which is still within their object's header.
  for (size_t done = 0; done < count; done += 2 * WORD) {
    Address end = start + count - done;
    sum += mix(memory.at(end - WORD) + done, memory.at(end - 2 * WORD));
  }
  return sum;
}

}  // namespace

Address own_thread_state(const Interpreter& interpreter) {
  // As Python ends, it frees the frames of daemon threads that may still be running outside it.
  return interpreter.is_finalizing() ? 0 : Address(interpreter.own_thread_state());
}

template <typename Memory>
PythonPosition python_position(Memory& memory, const PythonLayout& layout, Address thread_state) {
  if (!thread_state) return {};
  Address frame = memory.at(thread_state + layout.thread_frame);
  if (frame && layout.cframe_frame) frame = memory.at(frame + *layout.cframe_frame);
  if (!frame) return {};
  return {frame, memory.at(frame + layout.frame_instruction)};
}
template PythonPosition python_position(DirectMemory&, const PythonLayout&, Address);
template PythonPosition python_position(CheckedMemory&, const PythonLayout&, Address);

template <typename Memory>
bool PythonStack::read(Memory& memory, Address innermost, Address outside, bool may_lack_parents) {
  follow_links(memory, innermost, outside);
  frames.clear();
  addresses.clear();
  module_calls_.clear();
  for (auto link = links_.rbegin(); link != links_.rend(); ++link) {
    // Describing a frame may have waited for a lock, while Python began to end.
    if (program_.interpreter.is_finalizing()) return false;
    if (!link->code || memory.at(link->code + OBJECT_TYPE) != program_.interpreter.code_type) return false;
    uint64_t key = mix(identity_of(memory, link->code), link->offset);
    const Place* place = places_.find(key);
    if (!place) place = &places_.put(key, describe(memory, *link));
    if (place->is_hidden) continue;
    add(place->function, link->frame);
    if (place->compiled_lines.id) add(place->compiled_lines, link->frame);
    if (place->calls_module) add_module(memory, link->frame, may_lack_parents);
  }
  return true;
}
template bool PythonStack::read(DirectMemory&, Address, Address, bool);
template bool PythonStack::read(CheckedMemory&, Address, Address, bool);

void PythonStack::add(const Frame& frame, Address address) {
  frames.push_back(frame);
  addresses.push_back(address);
}

template <typename Memory>
void PythonStack::follow_links(Memory& memory, Address innermost, Address outside) {
  links_.clear();
  Address frame = innermost;
  for (size_t depth = 0; frame && frame != outside && depth < MOST_FRAMES; depth++) {
    Address code = memory.at(frame + layout_.frame_code) & REFERENCE_MASK;
    Address instruction = frame + layout_.frame_instruction;
    if (layout_.minor == 10) {
      links_.push_back({frame, code, memory.template at<int32_t>(instruction) * int64_t(INSTRUCTION_BYTES)});
    } else if (memory.template at<uint8_t>(frame + layout_.frame_owner) < OWNED_BY_INTERPRETER) {
      // The instructions follow their code object.
      links_.push_back({frame, code, int64_t(memory.at(instruction) - code - layout_.code_size)});
    }
    frame = memory.at(frame + layout_.frame_previous);
  }
}

// A code object's address is used again once it is freed, so the address alone could lead to a wrong line.
template <typename Memory>
uint64_t PythonStack::identity_of(Memory& memory, Address code) {
  if (layout_.minor >= 12)
    if (uint32_t version = memory.template at<uint32_t>(code + CODE_VERSION)) return mix(code, version);

  // Before that, it is known by all that decides its name and lines. Names are interned, and so have their hash.
  Characters file = python_characters(memory, layout_, memory.at(code + layout_.code_file));
  Address name = memory.at(code + layout_.code_name);
  Address table = memory.at(code + layout_.code_line_table);
  size_t table_bytes = std::min(memory.at(table + OBJECT_SIZE), LONGEST_LINE_TABLE_BYTES);
  uint64_t identity = mix(mix(code, name), memory.at(name + STRING_HASH));
  identity = mix(identity, memory.template at<int32_t>(code + layout_.code_first_line));
  identity = mix(identity, hash_bytes(memory, file.first, file.bytes));
  return mix(identity, hash_bytes(memory, table + BYTES_CONTENT, table_bytes));
}

template <typename Memory>
PythonStack::Place PythonStack::describe(Memory& memory, const Link& link) {
  Place place{};
  if (layout_.minor > 10) {
    int64_t first_shown = memory.template at<int32_t>(link.code + layout_.code_first_traceable);
    place.is_hidden = link.offset < first_shown * int64_t(INSTRUCTION_BYTES);
    if (place.is_hidden) return place;
  }

  std::string function = python_text(memory, layout_, memory.at(link.code + layout_.code_name));
  std::string file = python_text(memory, layout_, memory.at(link.code + layout_.code_file));
  Address table = memory.at(link.code + layout_.code_line_table);
  size_t table_bytes = std::min(memory.at(table + OBJECT_SIZE), LONGEST_LINE_TABLE_BYTES);
  int first_line = memory.template at<int32_t>(link.code + layout_.code_first_line);
  int line = python_line(layout_.minor, memory.bytes(table + BYTES_CONTENT, table_bytes), first_line, link.offset);

  place.function = program_.log.frame(format::NodeKind::Python, function, file, std::max(line, 0));
  program_.source_lines.want(file, line);
  if (!program_.can_read_objects) return place;
  place.calls_module = calls_a_module(function, file);
  if (may_be_generated(function))
    place.compiled_lines = compiled_lines(memory.at(link.frame + layout_.frame_globals), file, line);
  return place;
}

Frame PythonStack::compiled_lines(Address globals, const std::string& file, int line) {
  std::string traceback = compiled_traceback(layout_, globals, file, line);
  if (traceback.empty()) return {};
  for (const auto& [users_file, users_line] : lines_in(traceback)) program_.source_lines.want(users_file, users_line);
  return program_.log.frame(format::NodeKind::Traceback, traceback);
}

template <typename Memory>
void PythonStack::add_module(Memory& memory, Address frame, bool may_lack_parents) {
  Address module = memory.at(frame + layout_.frame_locals) & REFERENCE_MASK;
  if (!module) return;
  Address dict_slot = python_dict_slot(memory, layout_, module);
  uint64_t identity = mix(mix(module, memory.at(module + OBJECT_TYPE)), dict_slot ? memory.at(dict_slot) : 0);
  uint64_t chain = mix(module_calls_.empty() ? may_lack_parents : module_calls_.back().chain, identity);
  module_calls_.push_back({module, identity, chain});

  const DescribedModule* known = modules_.find(chain);
  if (!known) known = &modules_.put(chain, program_.modules.describe(layout_, module_calls_, may_lack_parents));
  module_calls_.back().path = known->path;
  add(known->frame, frame);
}

}  // namespace cudaprof
