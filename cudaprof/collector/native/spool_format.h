// The spool file: the only contract between the collector and cudaprof/readers/spool/reader.py.
// A header, then chunks of records of one kind each. There is no footer, so any prefix is readable.
#pragma once
#include <cstdint>

namespace cudaprof::format {

// Version 1 lacks the kinds from Variant on, and never sets `has_other_clock`.
constexpr uint32_t VERSION = 2;

enum class Kind : uint32_t {
  Name,
  Note,
  Device,
  Shape,
  Kernel,
  Memcopy,
  Memset,
  Call,
  Range,
  Counted,
  Counter,
  Variant,
  Collective,
  Function,
  COUNT
};

// CUPTI numbers the ordinary directions 0 to 10; migrations continue the series, as in Nsight Systems.
enum Direction : uint8_t { UM_HTOD = 11, UM_DTOH = 12, UM_DTOD = 13 };

enum class RangeStyle : uint8_t { PushPop, StartEnd, Mark };

#pragma pack(push, 1)

// Rewritten in place, which needs no free space: that is how a full disk can be reported.
struct Header {
  char magic[8] = {'C', 'P', 'S', 'P', 'O', 'O', 'L', '\n'};
  uint32_t version = VERSION;
  uint32_t pid = 0;
  int64_t start_ns = 0;
  uint64_t finished_bytes = 0;  // Equals the file's size once the process has handed over all it had.
  uint64_t kernels = 0;
  uint32_t stop_errno = 0;
  uint32_t has_other_clock = 0;  // The note "clock_offset" says what was added to the times of CUPTI.
};

struct Chunk {
  Kind kind;
  uint32_t bytes;
};

// Starts a Name or Note record; the text follows. A note's text is "key=value" and its id is its time.
struct Text {
  uint64_t id;
  uint32_t bytes;
};

struct Device {
  uint64_t name;
  uint64_t memory_bytes;
  uint8_t uuid[16];
  uint32_t ordinal;
  uint32_t multiprocessors;
  uint16_t major, minor;
};

// What launches of one kernel usually have in common. Stored once, which halves a kernel's record.
struct Shape {
  uint64_t id;
  uint64_t name;
  uint32_t device;
  uint32_t context;
  int32_t grid[3];
  int32_t block[3];
  int32_t static_shared_bytes;
  int32_t dynamic_shared_bytes;
  uint32_t local_bytes;
  uint32_t graph;
  uint32_t registers;
};

struct Kernel {
  int64_t start_ns, end_ns;
  uint64_t shape;
  uint32_t correlation;
  uint32_t stream;
};

struct Transfer {
  int64_t start_ns, end_ns;
  uint64_t bytes;
  uint32_t correlation;
  uint32_t device, context, stream, graph;
  uint8_t direction, source_memory, target_memory;
};

struct Call {
  int64_t start_ns, end_ns;
  uint64_t name;
  uint32_t correlation;
  uint32_t thread;
  uint32_t result;
};

// A long range is written twice under one id: with end_ns 0 while it is open, and again when it closes.
struct Range {
  int64_t start_ns, end_ns;
  uint64_t id;
  uint64_t name, domain;
  uint32_t thread;
  RangeStyle style;
};

// A launch whose counters were read.
struct Counted {
  uint64_t id;
  uint64_t name;
  uint8_t uuid[16];
  int32_t grid[3];
  int32_t block[3];
  int32_t dynamic_shared_bytes;
};

struct Counter {
  uint64_t counted;
  uint64_t name;
  double value;
  uint8_t of_set;
};

// The compiled code of a counted launch. Kernels of one name may differ in it.
struct Variant {
  uint64_t counted;
  int32_t registers;
  int32_t static_shared_bytes;
};

// What this thread launched in this span were collectives of one NCCL communicator.
struct Collective {
  int64_t start_ns, end_ns;
  uint64_t communicator;
  uint32_t thread;
};

// A function of a module that was loaded. Most never run, so the text of its name is written only if it does.
struct Function {
  uint64_t name;
  int32_t registers;
  int32_t barriers;
};

#pragma pack(pop)

}  // namespace cudaprof::format
