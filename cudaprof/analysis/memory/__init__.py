"""What holds a GPU's memory, what leaks, and why it ran out. Start at `overview.memory_overview`.

A *heap* is what one process holds on one device (`heaps`). Its allocations are `blocks`, and their sum over time is a
`curve`. `usage` adds what the driver counts, and `history` samples all that for a plot. `holdings` says what is live at
one moment, and `tables` shows that. `growth`, `failures`, `retries` and `fragmentation` find what is wrong.
"""
