"""What the timeline's panel says of an event, a gap or a span of time. Each becomes a `Sheet`.

Start at `event_sheet`, `gap_sheet` or `span_sheet`. All ask the trace for just the rows in question (`lookup`).
"""
