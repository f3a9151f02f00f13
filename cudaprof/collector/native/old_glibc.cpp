// What a new glibc's headers and a static libstdc++ ask for, and an old glibc lacks. build.py does the rest.
#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#define STAND_IN(name) __asm__(#name) __attribute__((visibility("hidden")))

extern "C" {

char single_threaded STAND_IN(__libc_single_threaded) = 0;

int file_status(int fd, void* status) STAND_IN(fstat);
int file_status(int fd, void* status) { return syscall(SYS_fstat, fd, status); }

uint32_t random_number() STAND_IN(arc4random);
uint32_t random_number() {
  uint32_t number = 0;
  syscall(SYS_getrandom, &number, sizeof number, 0);
  return number;
}

// C23 added binary literals to these, under new names.
#define WITHOUT_C23(type, name)                                          \
  type old_##name(const char*, char**, int) __asm__(#name);              \
  type new_##name(const char*, char**, int) STAND_IN(__isoc23_##name);   \
  type new_##name(const char* text, char** end, int base) { return old_##name(text, end, base); }
WITHOUT_C23(long, strtol)
WITHOUT_C23(long long, strtoll)
WITHOUT_C23(unsigned long, strtoul)
WITHOUT_C23(unsigned long long, strtoull)

#ifdef DLFO_STRUCT_HAS_EH_DBASE
// The unwinder needs only the table of frames.
int find_object(void* address, dl_find_object* found) STAND_IN(_dl_find_object);
int find_object(void* address, dl_find_object* found) {
  *found = {};
  found->dlfo_map_start = address;
  auto look = [](dl_phdr_info* object, size_t, void* data) -> int {
    auto* found = static_cast<dl_find_object*>(data);
    bool holds = false;
    found->dlfo_eh_frame = nullptr;
    for (const auto* part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
      uintptr_t start = object->dlpi_addr + part->p_vaddr;
      holds |= part->p_type == PT_LOAD && uintptr_t(found->dlfo_map_start) - start < part->p_memsz;
      if (part->p_type == PT_GNU_EH_FRAME) found->dlfo_eh_frame = reinterpret_cast<void*>(start);
    }
    return holds;
  };
  return dl_iterate_phdr(look, found) ? 0 : -1;
}
#endif
}
