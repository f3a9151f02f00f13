"""What the timeline shows, without the painting.

A *track* (`track.py`) is one sort of thing on it, such as GPU work, and loads its *lanes* (`lanes.py`).
`timeline.py` lists the tracks, and sorts their lanes into groups.
"""
