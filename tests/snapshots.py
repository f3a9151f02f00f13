"""Makes PyTorch's memory snapshots, in the form that `_dump_snapshot` gives them."""

MIB = 1 << 20
BASE = 0x7F00_0000_0000
EPOCH_US = 1_760_000_000_000_000


def frames(line):
    """Returns a stack as PyTorch records it with stacks="all", the innermost frame first."""
    native = [
        "at::_ops::empty_memory_format::call(c10::ArrayRef<c10::SymInt>)",
        "at::_ops::add_Tensor::call(at::Tensor)",
    ]
    return [
        *({"name": name, "filename": "??", "line": 0} for name in native),
        {"name": "cfunction_call", "filename": "/usr/local/src/python/Objects/methodobject.c", "line": 537},
        {"name": "step", "filename": "/home/ada/train.py", "line": line},
    ]


def segment(offset, *blocks, **keys):
    """Each block is its size and its state, and perhaps its line."""
    listed = [{"size": size, "state": state, "frames": frames(*line) if line else []} for size, state, *line in blocks]
    total_size = sum(block["size"] for block in listed)
    return {"device": 0, "address": BASE + offset, "total_size": total_size, "blocks": listed, **keys}


def entry(action, time_us, offset, size, line=1, **keys):
    place = {"addr": BASE + offset, "size": size, "frames": frames(line)}
    return {"action": action, "time_us": EPOCH_US + time_us, **place, **keys}


def freed(time_us, offset, size):
    return [entry(action, time_us, offset, size) for action in ("free_requested", "free_completed")]


# The second tensor asks for all but half a MiB of what the first has left, and so gets all of that.
EXAMPLE = {
    "segments": [segment(0, (4 * MIB, "active_allocated", 3), (16 * MIB, "inactive"), segment_pool_id=(0, 0))],
    "device_traces": [
        [
            entry("segment_alloc", 0, 0, 20 * MIB, line=3),
            entry("alloc", 10, 0, 4 * MIB - 8, line=3),
            entry("alloc", 20, 4 * MIB, 31 * MIB // 2, line=4),
            entry("oom", 30, 0, 900 * MIB, line=5, device_free=7 * MIB),
            *freed(40, 4 * MIB, 31 * MIB // 2),
            entry("snapshot", 50, 0, 0),
        ],
        [entry("snapshot", 50, 0, 0)],
    ],
    "allocator_settings": {"max_split_size": -1, "garbage_collection_threshold": 0.0, "expandable_segments": False},
}
