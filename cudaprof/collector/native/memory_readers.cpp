#include "memory_readers.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

namespace cudaprof {

bool CheckedMemory::is_allowed() {
  int known = 1;
  return CheckedMemory().at<int>(Address(&known)) == known;
}

std::string CheckedMemory::bytes(Address address, size_t count) {
  std::string text(count, '\0');
  copy(address, text.data(), count);
  return text;
}

void CheckedMemory::copy(Address address, char* target, size_t count) {
  for (size_t done = 0; done < count;) {
    size_t within_page = (address + done) % PAGE_BYTES;
    size_t piece = std::min(count - done, PAGE_BYTES - within_page);
    memcpy(target + done, page_at(address + done - within_page).data() + within_page, piece);
    done += piece;
  }
}

const CheckedMemory::Page& CheckedMemory::page_at(Address start) {
  auto [entry, is_new] = pages_.try_emplace(start);
  if (is_new) {
    iovec target{entry->second.data(), PAGE_BYTES};
    iovec source{reinterpret_cast<void*>(start), PAGE_BYTES};
    process_vm_readv(getpid(), &target, 1, &source, 1, 0);
  }
  return entry->second;
}

}  // namespace cudaprof
