"""What a program is doing while it is recorded. Each part takes the new events, and keeps only the last minutes.

`devices`, `stepping` and `leaders` make the parts of a `picture.Picture`. Times are the program's times of day.
"""
