// PyTorch spends half a microsecond on each operator that it reports, and a third of them never launch a kernel.
// It keeps a flag for each that says whether to report it. This clears the flag of those.
#pragma once

namespace cudaprof {

// `library` is the handle of libtorch_cpu.so. Does nothing unless the flag's place is found beyond doubt.
void stop_observing_idle_operators(void* library);

// Whether this autograd node may have been made by such an operator, whose line is then not known.
bool has_unobserved_maker(const char* node);

}  // namespace cudaprof
