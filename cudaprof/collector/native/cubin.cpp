#include "cubin.h"

#include <algorithm>

namespace cudaprof {

std::string_view part_of(std::string_view bytes, size_t start, size_t length) {
  return bytes.substr(std::min(start, bytes.size()), length);
}

std::string_view text_at(std::string_view texts, size_t start) {
  std::string_view rest = part_of(texts, start);
  return rest.substr(0, rest.find('\0'));
}

Cubin::Cubin(std::string_view bytes) : bytes_(bytes) {
  Elf64_Ehdr header;
  if (bytes.size() < sizeof header) return;
  memcpy(&header, bytes.data(), sizeof header);
  if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) return;

  Elf64_Shdr first;
  std::string_view table = part_of(bytes, header.e_shoff);
  if (table.size() < sizeof first) return;
  memcpy(&first, table.data(), sizeof first);
  // Where there are too many sections for the header's field, the first of them has the count.
  size_t count = header.e_shnum ? header.e_shnum : first.sh_size;
  sections_ = records_in<Elf64_Shdr>(part_of(table, 0, count * sizeof(Elf64_Shdr)));
  if (header.e_shstrndx < sections_.size()) section_names_ = contents(sections_[header.e_shstrndx]);
}

std::string_view Cubin::contents(const Elf64_Shdr& section) const {
  return part_of(bytes_, section.sh_offset, section.sh_size);
}

std::string_view Cubin::section(std::string_view wanted) const {
  for (const Elf64_Shdr& section : sections_)
    if (name(section) == wanted) return contents(section);
  return {};
}

}  // namespace cudaprof
