// Finishes the recording however the process ends, and lets it end the way it would have.
#pragma once

namespace cudaprof {

void watch_endings();
void finish_at_exit();

// Ends the process if a signal's handler has left that to the recording's thread.
void deliver_deferred_signal();

}  // namespace cudaprof
