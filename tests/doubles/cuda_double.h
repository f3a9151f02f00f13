// What a test program can make the double do.
#pragma once
#include <cstddef>
#include <cstdint>

extern "C" {
void double_launch(const char* name, uint64_t duration_ns);
void double_launch_graph(const char* name, int nodes);
void double_variant(int registers, int static_shared_bytes);
void double_instantiate(uint64_t flags);
void double_update_graph();
void double_load_module(const char* path);
void double_capture(const char* name);
void double_count(uint64_t duration_ns);
void double_sample(const char* name, uint64_t start_ns, uint64_t duration_ns);
double double_sampled_value(size_t index);
void double_copy(size_t bytes);
void double_migrate(size_t bytes);
// `kind` is device, pinned, managed, pool or mapped. With address 0, memory has run out.
void double_allocate(const char* kind, uint64_t address, size_t bytes);
// Adds a node to the graph that `double_instantiate` makes. Without bytes, it frees.
void double_capture_memory(uint64_t address, size_t bytes);
void double_free(uint64_t address);
void double_map(uint64_t handle, uint64_t address);
void double_unmap(uint64_t address, size_t bytes);
void double_reset();
void double_get_device();
void double_profiler(bool start);
void double_fault();
void double_drop(size_t records);
void double_hold_lock(unsigned milliseconds);
void double_rival_subscribes();
void double_rival_takes_buffers();
}
