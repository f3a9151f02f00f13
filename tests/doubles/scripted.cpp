// A CUDA program that does what its arguments say, on the double. Each is VERB[:TEXT[:NUMBER[:NUMBER]]].
#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "cuda_double.h"

static int overflow(volatile char* deeper) {
  volatile char frame[1000];
  frame[0] = deeper ? *deeper : 0;
  return frame[0] == 1 ? 0 : overflow(frame) + frame[1];
}

// As NCCL does on entering one of its functions. Those that begin and end a group have no payload.
static uint64_t nccl_bytes = 4096, nccl_peer = 0;
static nvtxDomainHandle_t nccl_domain() { return nvtxDomainCreateA("NCCL"); }
static uint64_t nccl_schema(const char* second, const char* third) {
  nvtxPayloadSchemaEntry_t entries[] = {{0, NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "NCCL communicator ID"},
                                        {0, NVTX_PAYLOAD_ENTRY_TYPE_SIZE, second},
                                        {0, NVTX_PAYLOAD_ENTRY_TYPE_INT, third}};
  nvtxPayloadSchemaAttr_t schema{NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
                                 nullptr, NVTX_PAYLOAD_SCHEMA_TYPE_STATIC, 0, entries, std::size(entries)};
  return nvtxPayloadSchemaRegister(nccl_domain(), &schema);
}
static void push_nccl(const char* function, uint64_t communicator) {
  bool has_peer = !strcmp(function, "ncclSend") || !strcmp(function, "ncclRecv");
  uint64_t values[] = {communicator, nccl_bytes, nccl_peer};
  uint64_t schema = nccl_schema("Message size [bytes]", has_peer ? "Peer rank" : "Root");
  nvtxPayloadData_t payloads[] = {{schema, sizeof values, values}};
  nvtxEventAttributes_t event{NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  event.messageType = NVTX_MESSAGE_TYPE_ASCII;
  event.message.ascii = function;
  if (!strstr(function, "Group") && !strstr(function, "Init")) {
    NVTX_PAYLOAD_EVTATTR_SET_MULTIPLE(event, payloads)
  }
  nvtxDomainRangePushEx(nccl_domain(), &event);
}

// NCCL tells of a new communicator as its call ends.
static void init_nccl(uint64_t communicator, uint64_t ranks, uint64_t rank) {
  push_nccl("ncclCommInitRank", 0);
  uint64_t values[] = {communicator, ranks, rank};
  nvtxPayloadData_t payload{nccl_schema("No. of ranks", "Rank"), sizeof values, values};
  nvtxRangePopPayload(nccl_domain(), &payload, 1);
}

// Calls a function of torch_allocator.cpp, which is loaded at its first use.
static void call_torch(const char* function, long address, long bytes) {
  reinterpret_cast<void (*)(long, long)>(dlsym(dlopen("libc10_cuda.so", RTLD_LAZY), function))(address, bytes);
}

int main(int, char** words) {
  while (char* word = *++words) {
    std::string verb = strsep(&word, ":");
    const char* text = word ? strsep(&word, ":") : "";
    long first = word ? atol(strsep(&word, ":")) : 1, second = word ? atol(word) : 1, number = atol(text);
    if (verb == "init") cuInit(0);
    else if (verb == "launch") for (long i = 0; i < first; i++) double_launch(text, second * 1000);
    else if (verb == "graph") double_launch_graph(text, first);
    else if (verb == "variant") double_variant(number, first);
    else if (verb == "instantiate") double_instantiate(number);
    else if (verb == "update-graph") double_update_graph();
    else if (verb == "module") double_load_module(text);
    else if (verb == "nccl") push_nccl(text, first);
    else if (verb == "nccl-pop") nvtxDomainRangePop(nccl_domain());
    else if (verb == "nccl-init") init_nccl(number, first, second);
    else if (verb == "nccl-message") nccl_bytes = number, nccl_peer = first;
    else if (verb == "setenv") setenv(text, std::to_string(first).c_str(), 1);
    else if (verb == "capture") double_capture(text);
    else if (verb == "launch-input") for (char name[64]; scanf("%63s", name) == 1;) double_launch(strdup(name), 1000);
    else if (verb == "once") { if (open(text, O_CREAT | O_EXCL, 0666) < 0) abort(); }
    else if (verb == "copy") double_copy(number);
    else if (verb == "memset") cuMemsetD8(0, 0, number);
    else if (verb == "migrate") double_migrate(number);
    else if (verb == "allocate") double_allocate(text, first, second);
    else if (verb == "capture-memory") double_capture_memory(number, first);
    else if (verb == "churn") for (long i = 0; i < number; i++) double_allocate("pool", 64, 1), double_free(64);
    else if (verb == "churn-tensors") for (long i = 0; i < number; i++) call_torch("tensor", 64, i % 2 ? -1 : 1);
    else if (verb == "free") double_free(number);
    else if (verb == "map") double_map(number, first);
    else if (verb == "unmap") double_unmap(number, first);
    else if (verb == "reset") double_reset();
    else if (verb == "torch") call_torch(text, first, second);
    else if (verb == "get-device") double_get_device();
    else if (verb == "sync") cuCtxSynchronize();
    else if (verb == "profiler") double_profiler(number);
    else if (verb == "fault") double_fault();
    else if (verb == "drop") double_drop(number);
    else if (verb == "hold-lock") puts("holding"), fflush(stdout), double_hold_lock(number);
    else if (verb == "rival-subscribes") double_rival_subscribes();
    else if (verb == "rival-takes-buffers") double_rival_takes_buffers();
    else if (verb == "push") nvtxRangePushA(text);
    else if (verb == "pop") nvtxRangePop();
    else if (verb == "mark") nvtxMarkW(L"wide \u00b5");
    else if (verb == "domain") {
      nvtxDomainHandle_t domain = nvtxDomainCreateA(text);
      nvtxEventAttributes_t event{NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
      event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
      event.message.registered = nvtxDomainRegisterStringA(domain, "registered");
      nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &event));
    }
    else if (verb == "say") puts(text), fflush(stdout);
    else if (verb == "sleep") for (long i = 0; i < number; i += 10) usleep(10000);
    else if (verb == "await") while (access(text, F_OK)) usleep(10000);
    else if (verb == "exit") exit(number);
    else if (verb == "_exit") _exit(number);
    else if (verb == "quick-exit") quick_exit(number);
    else if (verb == "abort") abort();
    else if (verb == "crash") *(volatile int*)8 = 0;
    else if (verb == "overflow") overflow(nullptr);
    else if (verb == "kill") kill(getpid(), number);
    else if (verb == "ignore") signal(number, SIG_IGN);
    else if (verb == "handle") signal(number, [](int) { write(1, "handled\n", 8); });
    else if (verb == "default") printf("was %s\n", signal(number, SIG_DFL) == SIG_DFL ? "default" : "changed"), fflush(stdout);
    else if (verb == "exec") execv("/proc/self/exe", words);
    else if (verb == "fork") {  // The child does the next NUMBER words.
      if (fork()) wait(nullptr), words += number;
    }
    else if (verb == "reuse-descriptors") for (int fd = 3, file = creat(text, 0666); fd < 900; fd++) dup2(file, fd);
    else return fprintf(stderr, "unknown verb %s\n", verb.c_str());
  }
}
