"""Stands in for pycuda, which takes minutes to build."""

from types import SimpleNamespace

Error = KeyError
device_attribute = SimpleNamespace(names={"WARP_SIZE": 10, "TOO_NEW": 999})


def init():
    pass


class Device:
    def __init__(self, ordinal):
        self.name, self.total_memory, self.get_attribute = lambda: "Test Double", lambda: 1024, {10: 32}.__getitem__

    @staticmethod
    def count():
        return 1
