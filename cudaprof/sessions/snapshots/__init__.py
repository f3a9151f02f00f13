"""Snapshots of a job that stands by. `taking` stores one, and `watching` does so on a flight recorder's alarms."""
