// NVTX's payload calls, mixed with ordinary ones. Without nvcc, its kernels are those of the CUDA double.
#include <nvtx3/nvToolsExtPayload.h>

#include <cstring>
#include <vector>

#ifdef __CUDACC__
__global__ void work() {}
static void start() {}
static void launch() { work<<<1, 1>>>(), cudaDeviceSynchronize(); }
#else
#include <cuda.h>

#include "cuda_double.h"
static void start() { cuInit(0); }
static void launch() { double_launch("work", 1000), cuCtxSynchronize(); }
#endif

#define TYPE(name) NVTX_PAYLOAD_ENTRY_TYPE_##name
#define FLAG(name) NVTX_PAYLOAD_ENTRY_FLAG_##name
#define FIELD(name) NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_##name
constexpr uint64_t MESSAGE = FLAG(EVENT_MESSAGE);

static uint64_t schema(std::vector<nvtxPayloadSchemaEntry_t> entries, size_t packing = 0) {
  nvtxPayloadSchemaAttr_t attributes{FIELD(TYPE) | FIELD(ENTRIES) | FIELD(NUM_ENTRIES) | FIELD(ALIGNMENT)};
  attributes.type = NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC;
  attributes.entries = entries.data();
  attributes.numEntries = entries.size();
  attributes.packAlign = packing;
  return nvtxPayloadSchemaRegister(nullptr, &attributes);
}

template <typename Value>
static void mark(uint64_t id, const Value& value) {
  nvtxPayloadData_t data{id, sizeof value, &value};
  nvtxMarkPayload(nullptr, &data, 1);
}

static nvtxPayloadData_t named(const char* name) {
  static uint64_t id = schema({{MESSAGE | FLAG(ARRAY_ZERO_TERMINATED), TYPE(CSTRING)}});
  return {id, strlen(name) + 1, name};
}

static void make_ranges() {
  nvtxRangePushA("outer");
  nvtxPayloadData_t data = named("pushed with a payload");
  nvtxRangePushPayload(nullptr, &data, 1);
  launch();
  nvtxRangePop();

  nvtxRangePushA("popped with a payload");
  launch();
  int number = 1;
  data = {TYPE(INT), sizeof number, &number};
  nvtxRangePopPayload(nullptr, &data, 1);

  data = named("started");
  nvtxRangeId_t id = nvtxRangeStartPayload(nullptr, &data, 1);
  launch();
  data = named("renamed at its end");
  nvtxRangeEndPayload(nullptr, id, &data, 1);

  nvtxEventAttributes_t event{NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  nvtxPayloadData_t attached[] = {{TYPE(INT), sizeof number, &number}, named("attached")};
  NVTX_PAYLOAD_EVTATTR_SET_MULTIPLE(event, attached)
  nvtxRangePushEx(&event);
  launch();
  nvtxRangePop();

  data = {NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + 77, sizeof number, &number};
  nvtxRangePushPayload(nullptr, &data, 1);
  launch();
  nvtxRangePop();
  launch();
  nvtxRangePop();
  launch();
}

static void make_marks_in_every_layout() {
  struct { char small; double large; char name[5]; } fixed{1, 2, {'f', 'i', 'x', 'e', 'd'}};
  mark(schema({{0, TYPE(CHAR)}, {0, TYPE(DOUBLE)}, {MESSAGE, TYPE(CSTRING), "", "", 5}}), fixed);
  struct __attribute__((packed)) { char small; const char* name; } packed{1, "pointer"};
  mark(schema({{0, TYPE(CHAR)}, {MESSAGE | FLAG(POINTER), TYPE(CSTRING)}}, 1), packed);
  struct { short length; char name[9]; } counted{7, "counted!"};
  mark(schema({{0, TYPE(SHORT)}, {MESSAGE | FLAG(ARRAY_LENGTH_INDEX), TYPE(CSTRING), "", "", 0}}), counted);
  mark(schema({{MESSAGE | FLAG(ARRAY_ZERO_TERMINATED), TYPE(CSTRING_UTF16)}}), u"wide \u00b5");
  struct { int unknown[3]; nvtxStringHandle_t name; } kept{{}, nvtxDomainRegisterStringA(nullptr, "registered")};
  mark(schema({{0, 999}, {MESSAGE, TYPE(NVTX_REGISTERED_STRING_HANDLE), "", "", 0, 16}}), kept);
}

// None of these has a name that can be read.
static void make_marks_that_break_their_schemas() {
  uint64_t junk[] = {8, ~0ULL};
  mark(schema({{MESSAGE | FLAG(POINTER), TYPE(CSTRING)}}), junk);
  mark(schema({{MESSAGE, TYPE(NVTX_REGISTERED_STRING_HANDLE)}}), junk);
  mark(schema({{MESSAGE, TYPE(CSTRING), "", "", 1 << 30}}), junk);
  mark(schema({{MESSAGE, TYPE(CSTRING), "", "", 4, ~0ULL}}), junk);
  mark(schema({{0, 999}, {MESSAGE, TYPE(CSTRING), "", "", 4}}), junk);
  mark(schema({{0, TYPE(UINT64), "", "", 0, 8}, {MESSAGE | FLAG(ARRAY_LENGTH_INDEX), TYPE(CSTRING)}}), junk);
  nvtxMarkPayload(nullptr, nullptr, 3);
}

int main(int count, char**) {
  start();
  if (!nvtxDomainIsEnabled(nullptr)) return 1;
  make_ranges();
  make_marks_in_every_layout();
  make_marks_that_break_their_schemas();
  if (count > 1) nvtxEventSubmit(nullptr, nullptr, 0);
}
