// Reads the sections of a cubin, which is an ELF file. Whatever lies beyond its end reads as empty.
#pragma once
#include <elf.h>

#include <cstring>
#include <string_view>
#include <vector>

namespace cudaprof {

// Empty or shortened where it lies beyond the end.
std::string_view part_of(std::string_view bytes, size_t start, size_t length = std::string_view::npos);
// The text that begins there in a table of texts.
std::string_view text_at(std::string_view texts, size_t start);

template <typename Record>
std::vector<Record> records_in(std::string_view bytes) {
  std::vector<Record> records(bytes.size() / sizeof(Record));
  if (!records.empty()) memcpy(records.data(), bytes.data(), records.size() * sizeof(Record));
  return records;
}

class Cubin {
 public:
  // Bytes that are no 64-bit ELF file give a cubin without sections. They must outlive it.
  explicit Cubin(std::string_view bytes);

  const std::vector<Elf64_Shdr>& sections() const { return sections_; }
  std::string_view name(const Elf64_Shdr& section) const { return text_at(section_names_, section.sh_name); }
  std::string_view contents(const Elf64_Shdr& section) const;
  // The contents of the section of this name. They are empty if there is none.
  std::string_view section(std::string_view name) const;

 private:
  std::string_view bytes_, section_names_;
  std::vector<Elf64_Shdr> sections_;
};

}  // namespace cudaprof
