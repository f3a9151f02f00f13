#include "kernel_needs.h"

#include <map>

namespace cudaprof {
namespace {

// The attributes of the whole module are in the first section. Each function has one that begins like the second.
constexpr std::string_view MODULE_INFO = ".nv.info";
constexpr std::string_view FUNCTION_INFO = ".nv.info.";

// An attribute holds its value itself, unless its format says that `value` bytes follow it.
struct Attribute {
  uint8_t format, key;
  uint16_t value;
};
constexpr uint8_t BYTES_FOLLOW = 4;
// cuobjdump calls these keys EIATTR_REGCOUNT and EIATTR_NUM_BARRIERS.
constexpr uint8_t REGISTER_COUNT = 0x2F;
constexpr uint8_t BARRIER_COUNT = 0x4C;

struct RegisterCount {
  uint32_t symbol;
  int32_t registers;
};

// The section of a function's code has its symbol in these bits of `sh_info`.
constexpr uint32_t SYMBOL_MASK = 0xFFFFFF;
// Older compilers put the count of barriers in these bits of that section's flags, and write no attribute for it.
constexpr int BARRIERS_SHIFT = 20;
constexpr uint64_t BARRIERS_MASK = 0x1F;

// Calls `visit` with each attribute, and with the bytes that follow it.
template <typename Visit>
void for_each_attribute(std::string_view info, Visit visit) {
  Attribute attribute;
  while (info.size() >= sizeof attribute) {
    memcpy(&attribute, info.data(), sizeof attribute);
    size_t following = attribute.format == BYTES_FOLLOW ? attribute.value : 0;
    visit(attribute, part_of(info, sizeof attribute, following));
    info = part_of(info, sizeof attribute + following);
  }
}

std::map<uint32_t, int32_t> registers_by_symbol(const Cubin& cubin) {
  std::map<uint32_t, int32_t> registers;
  for_each_attribute(cubin.section(MODULE_INFO), [&](Attribute attribute, std::string_view bytes) {
    if (attribute.key != REGISTER_COUNT) return;
    for (const RegisterCount& count : records_in<RegisterCount>(bytes)) registers[count.symbol] = count.registers;
  });
  return registers;
}

int32_t barriers_of(std::string_view info, const Elf64_Shdr& code) {
  int32_t barriers = (code.sh_flags >> BARRIERS_SHIFT) & BARRIERS_MASK;
  for_each_attribute(info, [&](Attribute attribute, std::string_view) {
    if (attribute.key == BARRIER_COUNT && attribute.format != BYTES_FOLLOW) barriers = attribute.value;
  });
  return barriers;
}

}  // namespace

std::vector<KernelNeeds> kernel_needs(const Cubin& cubin) {
  std::map<uint32_t, int32_t> registers = registers_by_symbol(cubin);
  std::vector<KernelNeeds> kernels;
  for (const Elf64_Shdr& info : cubin.sections()) {
    std::string_view name = cubin.name(info);
    if (part_of(name, 0, FUNCTION_INFO.size()) != FUNCTION_INFO || info.sh_info >= cubin.sections().size()) continue;
    const Elf64_Shdr& code = cubin.sections()[info.sh_info];
    kernels.push_back({part_of(name, FUNCTION_INFO.size()), registers[code.sh_info & SYMBOL_MASK],
                       barriers_of(cubin.contents(info), code)});
  }
  return kernels;
}

}  // namespace cudaprof
