#include "nvtx_texts.h"

#include <pthread.h>

#include <mutex>
#include <unordered_set>

namespace cudaprof {
namespace {

std::mutex mutex;

struct Texts {
  Texts() {
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  }
  std::unordered_set<std::string> kept;
  std::unordered_set<const void*> handles;
};

// Never destroyed, since programs go on calling NVTX while they exit.
Texts& all_texts() {
  static Texts& texts = *new Texts;
  return texts;
}

}  // namespace

const void* handle_of(std::string text) {
  Texts& texts = all_texts();
  std::lock_guard lock(mutex);
  const void* handle = &*texts.kept.insert(std::move(text)).first;
  texts.handles.insert(handle);
  return handle;
}

std::string_view text_of(const void* handle) {
  return handle ? std::string_view(*static_cast<const std::string*>(handle)) : std::string_view();
}

bool is_handle(const void* address) {
  Texts& texts = all_texts();
  std::lock_guard lock(mutex);
  return texts.handles.count(address) != 0;
}

}  // namespace cudaprof
