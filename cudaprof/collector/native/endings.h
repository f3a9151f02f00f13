// Finishes the recording however the process ends, and lets it end the way it would have.
#pragma once

namespace cudaprof {

void watch_endings();
void finish_at_exit();
// For after a library that samples the device has started: this then runs before the library's own exit handlers.
void stop_sampling_at_exit();

// Ends the process if a signal's handler has left that to the recording's thread.
void deliver_deferred_signal();

}  // namespace cudaprof
