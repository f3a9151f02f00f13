// The spool file: the only contract between the collector and cudaprof/readers/spool/reader.py.
// A header, then chunks of records of one kind each. There is no footer, so any prefix is readable.
#pragma once
#include <cstdint>

namespace cudaprof::format {

// Version 1 lacks the kinds from Variant on, and never sets `has_other_clock`. Version 2 lacks those from Node on,
// and version 3 those from Memory on.
constexpr uint32_t VERSION = 4;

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
  Node,
  CallStack,
  ShapeStack,
  TransferStack,
  HostSample,
  OperatorCall,
  SourceLine,
  Thread,
  Memory,
  MemoryFailure,
  DeviceMemory,
  DeviceState,
  GpuMetric,
  Cubin,
  StallSamples,
  InstructionCount,
  NcclOperation,
  NcclCommunicator,
  ShapeCapture,
  LiveMemory,
  LatestMemory,
  COUNT
};

// CUPTI numbers the ordinary directions 0 to 10; migrations continue the series, as in Nsight Systems.
enum Direction : uint8_t { UM_HTOD = 11, UM_DTOH = 12, UM_DTOD = 13 };

enum class RangeStyle : uint8_t { PushPop, StartEnd, Mark };

// What a Node is, and so what its fields hold. Those that are not mentioned are 0.
enum class NodeKind : uint8_t {
  Python,     // `name` is the function, `detail` its file as Python has it, and `place` the line.
  Native,     // `name` is the binary's path and `detail` its build id in hex, if any. `place` is an address within the
              // call instruction, as the binary's own tables count. Code outside all binaries has no name.
  Module,     // `name` is its path or, for an outermost module, its class. `detail` is its class.
  Operator,   // `name` is the operator.
  Backward,   // `name` is the autograd node. Its parent is the forward operator's stack, if that is known.
  Traceback,  // `name` is a Python traceback, the outermost frame first: the lines that were compiled into this code.
};

enum class MemoryKind : uint8_t {
  Device,
  Pinned,
  Managed,
  Pool,    // From a stream-ordered pool.
  Mapped,  // Physical memory of the virtual memory API. Its `address` is only a handle.
  Array,   // Its `address` is only a handle.
  Tensor,  // A block within a caching allocator's segment. It is PyTorch's, unless it names another allocator.
};

// The caching allocator that a block is a segment of.
enum class Allocator : uint8_t { None, PyTorch, Xla, CuPy };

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

// Starts a Name, Note or Cubin record; the bytes follow. A note's text is "key=value" and its id is its time.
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

// A launch that an extra pass measured. In the stall pass, that is so even if it was too short for any sample.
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

// What this thread launched in this span were collectives of one NCCL communicator. It is no longer written.
struct Collective {
  int64_t start_ns, end_ns;
  uint64_t communicator;
  uint32_t thread;
};

// A collective, a send or a receive that this thread launched in this span. Those of one group share their span.
struct NcclOperation {
  int64_t start_ns, end_ns;
  uint64_t capture;      // Not 0 if the launch went into a graph.
  uint64_t function;     // A name, such as ncclAllReduce.
  int64_t communicator;  // 0 if this NCCL does not tell it.
  int64_t bytes;
  int32_t peer;  // -1 but for a send or a receive.
  uint32_t thread;
};

// A communicator was made or destroyed. It is written outside the selection too.
struct NcclCommunicator {
  int64_t communicator;
  int32_t ranks;
  int32_t rank;  // -1 if the process made all the ranks at once.
};

// The kernels of this shape are replays of the operations with this `capture`.
struct ShapeCapture {
  uint64_t shape;
  uint64_t capture;
};

// A function of a module that was loaded. Most never run, so the text of its name is written only if it does.
struct Function {
  uint64_t name;
  int32_t registers;
  int32_t barriers;
};

// A stack is the id of its innermost node. Nodes may be written more than once, and in any order.
struct Node {
  uint64_t id;
  uint64_t parent;  // 0 for an outermost node.
  uint64_t name, detail;
  uint64_t place;
  NodeKind kind;
};

// The stack of the calls with this correlation. It may be written more than once, and before or after them.
struct CallStack {
  uint64_t stack;
  uint32_t correlation;
};

// Where the node of a graph was captured or added, for the kernels of this shape. Each such stack has its own shapes.
struct ShapeStack {
  uint64_t shape;
  uint64_t stack;
};

// The same for the copy or memset with this start and correlation.
struct TransferStack {
  int64_t start_ns;
  uint64_t stack;
  uint32_t correlation;
};

// While the process made no CUDA call, this thread was seen in this stack. The sample stands for the whole span.
struct HostSample {
  int64_t start_ns, end_ns;
  uint64_t stack;
  uint32_t thread;
};

// One of the few calls of an operator whose arguments were read. It made a CUDA call, itself or through others.
// `arguments` is a JSON list. A tensor is {"sizes":[...],"type":N}, where N is PyTorch's ScalarType. A flag, an integer
// and a list of integers are themselves, for convolutions and attention only. All else is null.
struct OperatorCall {
  int64_t start_ns, end_ns;
  uint64_t name;
  uint64_t arguments;
  uint32_t thread;
};

// A line that a Python or Traceback node names. A file that changed after the process began has none.
struct SourceLine {
  uint64_t file;  // The node's `detail`.
  uint64_t text;
  uint32_t line;
};

// A thread that made a call. The last record of a thread counts.
struct Thread {
  uint64_t name;
  uint32_t thread;
};

// A block was allocated or, if `bytes` is negative, freed. A free ends the last block of that kind and address, in the
// order of the file. Times may be out of order: a block from before the selection is written once that begins.
struct Memory {
  int64_t time_ns;
  uint64_t address;
  int64_t bytes;
  uint64_t stack;  // 0 for the free of a tensor, and without stacks.
  uint32_t thread;
  uint8_t device;
  MemoryKind kind;
  Allocator allocator;
};

// A chunk of LiveMemory is found only in segments. It has a Memory record of zeros, and then one for each block that
// was live at that place in the file.

// The chunk of LatestMemory is rewritten in place. It has the latest Memory records in no order, and free places with a
// time of 0. Their times are all distinct. Those that are later than every Memory record had yet to be written.

// An allocation failed for want of memory. A figure that is not known is -1.
struct MemoryFailure {
  int64_t time_ns;
  int64_t bytes;
  int64_t allocated_bytes, reserved_bytes;  // As PyTorch counts, for a tensor.
  int64_t free_bytes;                       // On the device.
  uint64_t stack;
  uint32_t thread;
  uint8_t device;
  MemoryKind kind;
  Allocator allocator;
};

// What NVML says of a device. It is written when it has changed.
struct DeviceMemory {
  int64_t time_ns;
  int64_t used_bytes, total_bytes;  // Both leave out what the driver reserves for itself.
  int64_t process_bytes;            // -1 if this process cannot be told from the others.
  uint8_t device;
};

// What NVML says of a device, ten times a second. A figure that it does not give is -1.
struct DeviceState {
  int64_t time_ns;
  int64_t clock_reasons;  // NVML's bits for why the clocks are not at their highest.
  int32_t sm_clock_mhz, memory_clock_mhz;
  int32_t milliwatts, celsius;
  uint8_t device;
};

// The value of a sampled metric from this time on. It is written when it has changed.
struct GpuMetric {
  int64_t time_ns;
  uint64_t name;
  float value;
  uint8_t device;
};

// A record of StallSamples, whose `name` is a stall reason such as long_scoreboard, or of InstructionCount, whose
// `name` is a metric. A launch has records of one of the two kinds. Values of 0 are left out, and those that repeat
// add up.
struct Instruction {
  uint64_t counted;   // 0 within the launch of a graph.
  uint64_t function;  // The symbol. It may be a device function that the kernel calls.
  uint64_t name;
  uint64_t value;
  uint32_t cubin;   // The id of a Cubin record. That is missing if CUPTI did not show the module.
  uint32_t offset;  // In bytes, from the function's start.
};

// Notes about standing by:
//   standby=                    The events are in segments: files of chunks with no header. See standby.h.
//   flight_recorder=NS          They hold at least so much of the latest past, unless that would take too much disk.

// Notes about sampling:
//   stalls=                     This is the stall pass. `counters_failed` and `waits` are as in the counter pass.
//   no_instruction_counts=WHY   It has samples only.
//   gpu_metrics_failed=WHY      Metrics over time could not be sampled, or not to the end.

// Notes about memory:
//   memory=                     It was asked for.
//   no_tensors=                 PyTorch's allocator cannot be followed, so only its segments are known.

// Notes about stacks:
//   stacks=                     They were asked for.
//   directory=PATH              The working directory, from which relative files count.
//   unknown_python=VERSION      This Python's frames cannot be read.
//   unknown_pytorch=VERSION     Nor can this PyTorch's operators, so backward work has no forward line.
//   no_memory_reads=            The system forbids process_vm_readv: there are no modules and no host samples.
//   stack_cost=CALLS OPS NS     So far we saw these many calls and operators, and spent this long. The last counts.

#pragma pack(pop)

}  // namespace cudaprof::format
