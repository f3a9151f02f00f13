#include "payloads.h"

#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <codecvt>
#include <cstring>
#include <locale>
#include <map>
#include <mutex>
#include <vector>

#include "nvtx_texts.h"

#define FLAG(name) NVTX_PAYLOAD_ENTRY_FLAG_##name
#define TYPE(name) NVTX_PAYLOAD_ENTRY_TYPE_##name

namespace cudaprof {
namespace {

using NcclArgument = std::optional<int64_t> NcclArguments::*;
// By the names of their entries. cudaprof/readers/nsys/nccl.py reads the same ones from Nsight Systems' files.
constexpr std::pair<std::string_view, NcclArgument> NCCL_ARGUMENTS[] = {
    {"NCCL communicator ID", &NcclArguments::communicator},
    {"Message size [bytes]", &NcclArguments::bytes},
    {"Bytes", &NcclArguments::bytes},
    {"Peer rank", &NcclArguments::peer},
    {"No. of ranks", &NcclArguments::ranks},
    {"No. of devices", &NcclArguments::ranks},
    {"Rank", &NcclArguments::rank}};
constexpr uint64_t OFFSET_FLAGS = FLAG(OFFSET_FROM_BASE) | FLAG(OFFSET_FROM_HERE);
// The flag of a message is one value of a field of two bits.
constexpr uint64_t PURPOSE_FLAGS = 3 << 10;
// A name behind a pointer is read up to this length, which is also the least size of a page of memory.
constexpr size_t MOST_NAME_BYTES = 4096;

// The room that a value takes. A size of 0 is unknown.
struct Room {
  size_t bytes = 0;
  size_t alignment = 1;
};

struct Meaning {
  bool is_name = false;
  NcclArgument argument = nullptr;

  bool is_none() const { return !is_name && !argument; }
};

struct Entry {
  uint64_t flags, type, length, offset;
  Meaning meaning;
  // Of one element, or of the pointer if the entry is one.
  Room room;

  uint64_t array_kind() const { return flags & FLAG(IS_ARRAY); }
  bool is_string() const { return type >= TYPE(CSTRING) && type <= TYPE(CSTRING_UTF32); }
  bool is_pointer() const {
    if (flags & (FLAG(POINTER) | FLAG(DEEP_COPY) | OFFSET_FLAGS)) return true;
    return is_string() && !array_kind() && !length;
  }
};

struct Schema {
  // Up to the last that has a meaning.
  std::vector<Entry> entries;
  // For other schemas that hold one of these.
  Room room;
};

std::mutex mutex;

struct Registry {
  Registry() {
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  }
  // A schema never changes once it is here, so it can be read without the lock.
  std::map<std::pair<nvtxDomainHandle_t, uint64_t>, Schema> schemas;
  uint64_t next_id = NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START;
};

// Never destroyed, since programs go on calling NVTX while they exit.
Registry& the_registry() {
  static Registry& registry = *new Registry;
  return registry;
}

const Schema* find_schema(nvtxDomainHandle_t domain, uint64_t id) {
  Registry& registry = the_registry();
  std::lock_guard lock(mutex);
  auto found = registry.schemas.find({domain, id});
  return found == registry.schemas.end() ? nullptr : &found->second;
}

// An `id` of 0 asks for a new one.
uint64_t add_schema(nvtxDomainHandle_t domain, uint64_t id, Schema schema) {
  Registry& registry = the_registry();
  std::lock_guard lock(mutex);
  if (!id) id = registry.next_id++;
  registry.schemas.try_emplace({domain, id}, std::move(schema));
  return id;
}

// On 64-bit Linux, where each of them is aligned to its size. 0 for any other type.
size_t bytes_of_predefined(uint64_t type) {
  // clang-format off
  switch (type) {
    case TYPE(CHAR): case TYPE(UCHAR): case TYPE(INT8): case TYPE(UINT8): case TYPE(CHAR8): case TYPE(BYTE):
    case TYPE(CSTRING): case TYPE(CSTRING_UTF8):
      return 1;
    case TYPE(SHORT): case TYPE(USHORT): case TYPE(INT16): case TYPE(UINT16): case TYPE(CHAR16): case TYPE(FLOAT16):
    case TYPE(BF16): case TYPE(CSTRING_UTF16):
      return 2;
    case TYPE(INT): case TYPE(UINT): case TYPE(INT32): case TYPE(UINT32): case TYPE(FLOAT): case TYPE(FLOAT32):
    case TYPE(TF32): case TYPE(WCHAR): case TYPE(CHAR32): case TYPE(CATEGORY): case TYPE(COLOR_ARGB):
    case TYPE(PID_UINT32): case TYPE(TID_UINT32): case TYPE(CSTRING_UTF32):
      return 4;
    case TYPE(LONG): case TYPE(ULONG): case TYPE(LONGLONG): case TYPE(ULONGLONG): case TYPE(INT64): case TYPE(UINT64):
    case TYPE(DOUBLE): case TYPE(FLOAT64): case TYPE(SIZE): case TYPE(ADDRESS): case TYPE(SCOPE_ID):
    case TYPE(PID_UINT64): case TYPE(TID_UINT64): case TYPE(NVTX_REGISTERED_STRING_HANDLE):
      return 8;
    case TYPE(LONGDOUBLE): case TYPE(INT128): case TYPE(UINT128): case TYPE(FLOAT128):
      return 16;
    default:
      return 0;
  }
  // clang-format on
}

Room room_of(nvtxDomainHandle_t domain, const Entry& entry) {
  if (entry.is_pointer()) return {sizeof(void*), alignof(void*)};
  if (size_t bytes = bytes_of_predefined(entry.type)) return {bytes, bytes};
  const Schema* nested = find_schema(domain, entry.type);
  return nested ? nested->room : Room{};
}

Meaning meaning_of(const nvtxPayloadSchemaEntry_t& entry) {
  if ((entry.flags & PURPOSE_FLAGS) == FLAG(EVENT_MESSAGE)) return {true, nullptr};
  bool is_integer = entry.type == TYPE(UINT64) || entry.type == TYPE(SIZE) || entry.type == TYPE(INT);
  if (!is_integer || entry.flags || !entry.name) return {};
  for (auto [name, argument] : NCCL_ARGUMENTS)
    if (name == entry.name) return {false, argument};
  return {};
}

// The little-endian number in these bytes.
uint64_t number_in(std::string_view bytes) {
  uint64_t number = 0;
  memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof number));
  return number;
}

// How many elements come before the first that is zero, or before the end.
size_t elements_before_zero(std::string_view bytes, size_t element_bytes) {
  size_t count = 0;
  for (; bytes.size() >= element_bytes; bytes.remove_prefix(element_bytes), count++)
    if (bytes.substr(0, element_bytes).find_first_not_of('\0') == bytes.npos) break;
  return count;
}

template <typename Unit, typename Codec>
std::string to_utf8(std::string_view bytes) {
  std::basic_string<Unit> units(bytes.size() / sizeof(Unit), 0);
  memcpy(units.data(), bytes.data(), units.size() * sizeof(Unit));
  return std::wstring_convert<Codec, Unit>("?").to_bytes(units);
}

std::string decoded(std::string_view bytes, uint64_t type) {
  size_t unit_bytes = bytes_of_predefined(type);
  bytes = bytes.substr(0, elements_before_zero(bytes, unit_bytes) * unit_bytes);
  if (type == TYPE(CSTRING_UTF16)) return to_utf8<char16_t, std::codecvt_utf8_utf16<char16_t>>(bytes);
  if (type == TYPE(CSTRING_UTF32)) return to_utf8<char32_t, std::codecvt_utf8<char32_t>>(bytes);
  return std::string(bytes);
}

// The kernel makes the copy, so that a wrong schema costs a name rather than the program's life.
std::string bytes_at(uintptr_t address) {
  std::string bytes(MOST_NAME_BYTES, '\0');
  size_t in_page = MOST_NAME_BYTES - address % MOST_NAME_BYTES;
  iovec target{bytes.data(), bytes.size()};
  iovec pages[] = {{reinterpret_cast<void*>(address), in_page},
                   {reinterpret_cast<void*>(address + in_page), bytes.size() - in_page}};
  bytes.resize(std::max<ssize_t>(process_vm_readv(getpid(), &target, 1, pages, std::size(pages), 0), 0));
  return bytes;
}

// Goes through one payload, entry by entry, and never reads beyond it.
class PayloadReader {
 public:
  explicit PayloadReader(const nvtxPayloadData_t& data) : payload_(static_cast<const char*>(data.payload), data.size) {}

  void read(const Entry& entry, Annotation& annotation) {
    std::optional<std::string_view> value = locate(entry);
    values_.push_back(value);
    end_ = std::nullopt;
    if (!value) return;
    end_ = value->data() - payload_.data() + value->size();
    if (entry.meaning.argument) annotation.nccl.*entry.meaning.argument = number_in(*value);
    if (!entry.meaning.is_name) return;
    if (std::optional<std::string> name = name_in(entry, *value)) annotation.name = std::move(name);
  }

 private:
  std::optional<std::string_view> locate(const Entry& entry) const {
    if (!entry.room.bytes || (!entry.offset && !end_)) return std::nullopt;
    size_t start = entry.offset;
    if (!start) start = (*end_ + entry.room.alignment - 1) / entry.room.alignment * entry.room.alignment;
    if (start > payload_.size()) return std::nullopt;
    std::string_view rest = payload_.substr(start);
    std::optional<uint64_t> count = entry.is_pointer() ? 1 : elements_of(entry, rest);
    if (!count || *count > rest.size() / entry.room.bytes) return std::nullopt;
    return rest.substr(0, *count * entry.room.bytes);
  }

  // `data` begins with the first element.
  std::optional<uint64_t> elements_of(const Entry& entry, std::string_view data) const {
    switch (entry.array_kind()) {
      case 0:
        if (!entry.is_string()) return 1;
        if (entry.length) return entry.length;
        [[fallthrough]];
      case FLAG(ARRAY_ZERO_TERMINATED):
        return elements_before_zero(data, entry.is_string() ? bytes_of_predefined(entry.type) : entry.room.bytes) + 1;
      case FLAG(ARRAY_FIXED_SIZE):
        return entry.length;
      case FLAG(ARRAY_LENGTH_INDEX):
        if (entry.length >= values_.size() || !values_[entry.length]) return std::nullopt;
        return number_in(*values_[entry.length]);
      default:
        return std::nullopt;
    }
  }

  std::optional<std::string> name_in(const Entry& entry, std::string_view value) const {
    if (entry.type == TYPE(NVTX_REGISTERED_STRING_HANDLE)) {
      auto* handle = reinterpret_cast<const void*>(number_in(value));
      if (!is_handle(handle)) return std::nullopt;
      return std::string(text_of(handle));
    }
    if (!entry.is_string()) return std::nullopt;
    if (!entry.is_pointer()) return decoded(value, entry.type);

    uintptr_t address = number_in(value);
    if (entry.flags & FLAG(OFFSET_FROM_BASE)) address += reinterpret_cast<uintptr_t>(payload_.data());
    if (entry.flags & FLAG(OFFSET_FROM_HERE)) address += reinterpret_cast<uintptr_t>(value.data() + value.size());
    std::string bytes = bytes_at(address);
    if (bytes.empty()) return std::nullopt;
    uint64_t count = std::min<uint64_t>(elements_of(entry, bytes).value_or(bytes.size()), bytes.size());
    return decoded(std::string_view(bytes).substr(0, count * bytes_of_predefined(entry.type)), entry.type);
  }

  std::string_view payload_;
  // The bytes of each entry so far, where they could be found.
  std::vector<std::optional<std::string_view>> values_;
  // Where the last entry ended. An entry without an offset follows from there.
  std::optional<size_t> end_ = 0;
};

}  // namespace

uint64_t register_schema(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t& given) {
  auto has = [&](uint64_t field) { return (given.fieldMask & field) != 0; };
  bool is_static = given.type == NVTX_PAYLOAD_SCHEMA_TYPE_STATIC;
  bool is_struct = is_static || given.type == NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC;
  bool has_entries = has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES) && given.entries;
  size_t count = has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES) && has_entries ? given.numEntries : 0;
  size_t packing = has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT) ? given.packAlign : 0;

  Schema schema;
  if (is_static && has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE)) schema.room.bytes = given.payloadStaticSize;
  for (size_t at = 0; is_struct && at < count; at++) {
    const nvtxPayloadSchemaEntry_t& stated = given.entries[at];
    Entry entry{stated.flags, stated.type, stated.arrayOrUnionDetail, stated.offset, meaning_of(stated), {}};
    entry.room = room_of(domain, entry);
    if (packing) entry.room.alignment = std::min(entry.room.alignment, packing);
    schema.room.alignment = std::max(schema.room.alignment, entry.room.alignment);
    schema.entries.push_back(entry);
  }
  while (!schema.entries.empty() && schema.entries.back().meaning.is_none()) schema.entries.pop_back();
  return add_schema(domain, has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID) ? given.schemaId : 0, std::move(schema));
}

uint64_t register_enum(nvtxDomainHandle_t domain, const nvtxPayloadEnumAttr_t& given) {
  Schema schema;
  if (given.fieldMask & NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE && given.sizeOfEnum)
    schema.room = {given.sizeOfEnum, given.sizeOfEnum};
  return add_schema(domain, given.fieldMask & NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID ? given.schemaId : 0, schema);
}

void read_payloads(nvtxDomainHandle_t domain, Payloads payloads, Annotation& annotation) {
  for (size_t at = 0; payloads.first && at < payloads.count; at++) {
    const nvtxPayloadData_t& data = payloads.first[at];
    const Schema* schema = find_schema(domain, data.schemaId);
    if (!schema || !data.payload || data.size == SIZE_MAX) continue;
    PayloadReader reader(data);
    for (const Entry& entry : schema->entries) reader.read(entry, annotation);
  }
}

}  // namespace cudaprof
