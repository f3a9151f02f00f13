#include "imports.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <optional>

#include "memory_readers.h"

namespace cudaprof {
namespace {

std::optional<dl_phdr_info> find_library(std::string_view part_of_path) {
  struct Search {
    std::string_view part_of_path;
    dl_phdr_info found;
  } search{part_of_path, {}};
  auto look = [](dl_phdr_info* binary, size_t, void* data) -> int {
    auto& search = *static_cast<Search*>(data);
    search.found = {binary->dlpi_addr, binary->dlpi_name, binary->dlpi_phdr, binary->dlpi_phnum, 0, 0, 0, nullptr};
    std::string_view path = binary->dlpi_name ? binary->dlpi_name : "";
    return path.find(search.part_of_path) != path.npos;
  };
  if (!dl_iterate_phdr(look, &search)) return {};
  return search.found;
}

const ElfW(Phdr) * part_of(const dl_phdr_info& library, uint32_t type) {
  for (const auto* part = library.dlpi_phdr; part < library.dlpi_phdr + library.dlpi_phnum; part++)
    if (part->p_type == type) return part;
  return nullptr;
}

// Returns 0 if there is no such entry. The loader has already turned those that point somewhere into addresses.
Address dynamic_entry(const dl_phdr_info& library, int64_t tag) {
  const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(library.dlpi_addr + part_of(library, PT_DYNAMIC)->p_vaddr);
  for (; entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag) return entry->d_un.d_val;
  return 0;
}

// Where the library keeps the function's address, or 0. That is in the second table if it was built with -fno-plt.
Address slot_of(const dl_phdr_info& library, std::string_view function) {
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(dynamic_entry(library, DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(dynamic_entry(library, DT_STRTAB));
  for (auto [table_tag, size_tag] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, std::pair{DT_RELA, DT_RELASZ}}) {
    const auto* first = reinterpret_cast<const ElfW(Rela)*>(dynamic_entry(library, table_tag));
    const auto* end = first + dynamic_entry(library, size_tag) / sizeof *first;
    for (const auto* relocation = first; relocation < end; relocation++)
      if (names + symbols[ELF64_R_SYM(relocation->r_info)].st_name == function)
        return library.dlpi_addr + relocation->r_offset;
  }
  return 0;
}

// The loader protects the whole pages of this part once it has filled them in.
bool is_protected(const dl_phdr_info& library, Address page, Address page_bytes) {
  const auto* part = part_of(library, PT_GNU_RELRO);
  if (!part) return false;
  Address start = library.dlpi_addr + part->p_vaddr;
  return page + page_bytes > start && page + page_bytes <= start + part->p_memsz;
}

}  // namespace

bool redirect_import(std::string_view part_of_path, std::string_view function, void* replacement) {
  std::optional<dl_phdr_info> library = find_library(part_of_path);
  Address slot = library ? slot_of(*library, function) : 0;
  if (!slot) return false;

  Address page_bytes = getpagesize();
  Address page = slot / page_bytes * page_bytes;
  bool was_protected = is_protected(*library, page, page_bytes);
  if (was_protected && mprotect(reinterpret_cast<void*>(page), page_bytes, PROT_READ | PROT_WRITE) != 0) return false;
  __atomic_store_n(reinterpret_cast<void**>(slot), replacement, __ATOMIC_RELEASE);
  if (was_protected) mprotect(reinterpret_cast<void*>(page), page_bytes, PROT_READ);
  return true;
}

}  // namespace cudaprof
