// Reads NVTX's extended payloads: binary data whose layout the program has described in a schema.
#pragma once
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtPayload.h>

#include <optional>
#include <string>

#include "nccl_calls.h"

namespace cudaprof {

// What a call of NVTX says about its event.
struct Annotation {
  std::optional<std::string> name;
  NcclArguments nccl;
};

// The payloads that came with one call.
struct Payloads {
  const nvtxPayloadData_t* first;
  size_t count;
};

// Each returns the id by which payloads and other schemas refer to it.
uint64_t register_schema(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t& schema);
uint64_t register_enum(nvtxDomainHandle_t domain, const nvtxPayloadEnumAttr_t& enumeration);

// Overwrites what the payloads tell. Whatever has an unknown schema, or does not fit its schema, is passed over.
void read_payloads(nvtxDomainHandle_t domain, Payloads payloads, Annotation& annotation);

}  // namespace cudaprof
