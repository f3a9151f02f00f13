#include "binaries.h"

#include <link.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <optional>

#include "files.h"

namespace cudaprof {
namespace {

std::string in_hex(std::string_view bytes) {
  constexpr char DIGITS[] = "0123456789abcdef";
  std::string text;
  for (uint8_t byte : bytes) text += {DIGITS[byte >> 4], DIGITS[byte & 15]};
  return text;
}

std::string build_id(const dl_phdr_info& binary) {
  for (const auto* part = binary.dlpi_phdr; part < binary.dlpi_phdr + binary.dlpi_phnum; part++) {
    if (part->p_type != PT_NOTE) continue;
    size_t alignment = std::max<size_t>(part->p_align, 4);
    auto aligned = [=](Address address) { return (address + alignment - 1) / alignment * alignment; };
    Address end = binary.dlpi_addr + part->p_vaddr + part->p_memsz;
    for (Address at = binary.dlpi_addr + part->p_vaddr; at + sizeof(ElfW(Nhdr)) <= end;) {
      auto note = DirectMemory().at<ElfW(Nhdr)>(at);
      Address content = aligned(at + sizeof note + note.n_namesz);
      at = aligned(content + note.n_descsz);
      if (note.n_type == NT_GNU_BUILD_ID && content + note.n_descsz <= end)
        return in_hex(DirectMemory().bytes(content, note.n_descsz));
    }
  }
  return "";
}

bool holds(const dl_phdr_info& binary, Address address) {
  return std::any_of(binary.dlpi_phdr, binary.dlpi_phdr + binary.dlpi_phnum, [&](const auto& part) {
    return part.p_type == PT_LOAD && address - (binary.dlpi_addr + part.p_vaddr) < part.p_memsz;
  });
}

std::string full_path(const char* name) {
  if (!name || !*name) return read_link("/proc/self/exe");  // The program itself has no name.
  char path[PATH_MAX];
  return realpath(name, path) ? path : name;
}

// The binary stays loaded meanwhile, since this thread is to return into it.
std::optional<dl_phdr_info> find_binary(Address address) {
  struct Search {
    Address address;
    dl_phdr_info found;
  } search{address, {}};
  auto look = [](dl_phdr_info* binary, size_t, void* data) -> int {
    auto& search = *static_cast<Search*>(data);
    search.found = {binary->dlpi_addr, binary->dlpi_name, binary->dlpi_phdr, binary->dlpi_phnum, 0, 0, 0, nullptr};
    return holds(*binary, search.address);
  };
  if (!dl_iterate_phdr(look, &search)) return {};
  return search.found;
}

}  // namespace

CodePlace place_of_code(Address address) {
  std::optional<dl_phdr_info> binary = find_binary(address);
  if (!binary) return {"", "", address};
  return {full_path(binary->dlpi_name), build_id(*binary), address - binary->dlpi_addr};
}

std::string_view binary_holding(Address address) {
  std::optional<dl_phdr_info> binary = find_binary(address);
  return binary && binary->dlpi_name ? binary->dlpi_name : "";
}

}  // namespace cudaprof
