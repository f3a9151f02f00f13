"""The processes of a distributed run: their clocks, their times, and the straggler."""
