"""What the timeline shows, without the painting.

A *track* (`track.py`) is one sort of thing on it, such as GPU work, and loads its *lanes* (`lanes.py`).
`timeline.py` lists the tracks, and sorts their lanes into groups.

A large track is read in *tiles* of time (`tiling.py`). Only a *sketch* of each (`sketches.py`) stays in memory, and is
stored with the run (`sketchbook.py`). `sketched.py` paints from those, and from the few tiles that are seen close up.
"""
