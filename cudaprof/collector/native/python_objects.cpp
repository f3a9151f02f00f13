#include "python_objects.h"

#include <algorithm>
#include <codecvt>
#include <locale>

namespace cudaprof {
namespace {

using namespace python;

constexpr size_t MOST_CHARACTERS = 1 << 15, MOST_ITEMS = 1 << 16, MOST_TYPE_NAME_BYTES = 200;
constexpr size_t WORD = sizeof(Address);
// Bits of a type's flags.
constexpr uint64_t HAS_MANAGED_DICT = 1 << 4, IS_LIST = 1 << 25, IS_TUPLE = 1 << 26, IS_STRING = 1 << 28,
                   IS_DICT = 1 << 29, IS_TYPE = 1ULL << 31;
// Bits of a string's state.
constexpr uint32_t WIDTH_SHIFT = 2, WIDTH_MASK = 7, IS_COMPACT = 1 << 5, IS_ASCII = 1 << 6;
// A managed dict lies before its object.
constexpr size_t MANAGED_DICT_BEFORE = 3 * WORD;
constexpr size_t LIST_ITEMS = 24, NUMBER_DIGITS = 24;

template <typename Memory>
bool has_flag(Memory& memory, Address object, uint64_t flag) {
  return object && memory.template at<uint64_t>(memory.at(object + OBJECT_TYPE) + TYPE_FLAGS) & flag;
}

std::string to_utf8(const std::string& characters, size_t width) {
  std::u32string wide;
  for (size_t at = 0; at + width <= characters.size(); at += width) {
    char32_t character = 0;
    memcpy(&character, &characters[at], width);
    wide += character;
  }
  return std::wstring_convert<std::codecvt_utf8<char32_t>, char32_t>("?").to_bytes(wide);
}

// The place and shape of the entries in a dict's table of keys. They follow an index whose size varies.
struct Entries {
  Address first_key;
  size_t count, stride;
};

Entries entries_before_3_11(CheckedMemory& memory, Address keys) {
  constexpr size_t SLOTS = 8, COUNT = 32, INDEX = 40;
  size_t slots = memory.at(keys + SLOTS);
  size_t slot_bytes = 4;
  if (slots <= 0xffff) slot_bytes = 2;
  if (slots <= 0xff) slot_bytes = 1;
  return {keys + INDEX + slots * slot_bytes + WORD, memory.at(keys + COUNT), 3 * WORD};
}

Entries entries_since_3_11(CheckedMemory& memory, Address keys) {
  constexpr size_t LOG2_INDEX_BYTES = 9, KIND = 10, COUNT = 24, INDEX = 32;
  Address first = keys + INDEX + (size_t(1) << memory.at<uint8_t>(keys + LOG2_INDEX_BYTES) % 32);
  // Where all keys are strings, an entry does not begin with a hash.
  bool has_only_strings = memory.at<uint8_t>(keys + KIND) != 0;
  if (has_only_strings) return {first, memory.at(keys + COUNT), 2 * WORD};
  return {first + WORD, memory.at(keys + COUNT), 3 * WORD};
}

}  // namespace

template <typename Memory>
Characters python_characters(Memory& memory, const PythonLayout& layout, Address object) {
  if (!has_flag(memory, object, IS_STRING)) return {};
  uint32_t state = memory.template at<uint32_t>(object + STRING_STATE);
  size_t length = std::min(memory.at(object + OBJECT_SIZE), MOST_CHARACTERS);
  size_t width = state >> WIDTH_SHIFT & WIDTH_MASK;
  if (width == 0 || width > sizeof(char32_t)) return {};
  if (state & IS_COMPACT && state & IS_ASCII) return {object + layout.ascii_characters, length, width, true};
  Address first = object + layout.wide_characters;
  if (!(state & IS_COMPACT)) first = memory.at(first);  // As in subclasses of str.
  return {first, length * width, width, false};
}
template Characters python_characters(DirectMemory&, const PythonLayout&, Address);
template Characters python_characters(CheckedMemory&, const PythonLayout&, Address);

template <typename Memory>
std::string python_text(Memory& memory, const PythonLayout& layout, Address object) {
  Characters characters = python_characters(memory, layout, object);
  if (!characters.bytes) return "";
  std::string bytes = memory.bytes(characters.first, characters.bytes);
  return characters.is_ascii ? bytes : to_utf8(bytes, characters.width);
}
template std::string python_text(DirectMemory&, const PythonLayout&, Address);
template std::string python_text(CheckedMemory&, const PythonLayout&, Address);

template <typename Memory>
Address python_dict_slot(Memory& memory, const PythonLayout& layout, Address object) {
  if (has_flag(memory, object, IS_TYPE)) return object + TYPE_DICT;
  if (layout.minor >= 11 && has_flag(memory, object, HAS_MANAGED_DICT)) return object - MANAGED_DICT_BEFORE;
  intptr_t offset = memory.at(memory.at(object + OBJECT_TYPE) + TYPE_DICT_OFFSET);
  return offset > 0 ? object + offset : 0;
}
template Address python_dict_slot(DirectMemory&, const PythonLayout&, Address);
template Address python_dict_slot(CheckedMemory&, const PythonLayout&, Address);

std::string PythonObjects::type_name(Address object) {
  Address name = memory_.at(memory_.at(object + OBJECT_TYPE) + TYPE_NAME);
  return memory_.bytes(name, MOST_TYPE_NAME_BYTES).c_str();
}

uint32_t PythonObjects::small_number(Address number) { return memory_.at<uint32_t>(number + NUMBER_DIGITS); }

std::vector<Address> PythonObjects::elements(Address sequence) {
  if (!has_flag(memory_, sequence, IS_LIST | IS_TUPLE)) return {};
  Address first = sequence + layout_.tuple_items;
  if (has_flag(memory_, sequence, IS_LIST)) first = memory_.at(sequence + LIST_ITEMS);
  std::vector<Address> elements(std::min(memory_.at(sequence + OBJECT_SIZE), MOST_ITEMS));
  for (size_t at = 0; at < elements.size(); at++) elements[at] = memory_.at(first + at * WORD);
  return elements;
}

std::vector<PythonObjects::Item> PythonObjects::items(Address dict) {
  if (!has_flag(memory_, dict, IS_DICT)) return {};
  std::vector<Item> items = items_in_table(dict);
  // Instances of one class share their table of keys, and each keeps its values apart.
  if (Address values = memory_.at(dict + DICT_VALUES)) {
    if (layout_.minor >= 13) values += WORD;
    for (size_t at = 0; at < items.size(); at++) items[at].value = memory_.at(values + at * WORD);
  }
  return items;
}

std::vector<PythonObjects::Item> PythonObjects::items_in_table(Address dict) {
  Address keys = memory_.at(dict + DICT_KEYS);
  Entries entries = layout_.minor >= 11 ? entries_since_3_11(memory_, keys) : entries_before_3_11(memory_, keys);
  std::vector<Item> items(std::min(entries.count, MOST_ITEMS));
  for (size_t at = 0; at < items.size(); at++) items[at] = memory_.at<Item>(entries.first_key + at * entries.stride);
  return items;
}

Address PythonObjects::value_of(Address dict, std::string_view key) {
  for (const Item& item : items(dict))
    if (text(item.key) == key) return item.value;
  return 0;
}

Address PythonObjects::own_attribute(Address object, std::string_view name) {
  return value_of(memory_.at(python_dict_slot(memory_, layout_, object)), name);
}

}  // namespace cudaprof
