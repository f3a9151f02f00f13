import re
from collections import Counter
from inspect import getsource

from cudaprof.results import columns


def test_no_column_is_hidden_by_a_later_one_of_the_same_name():
    definitions = Counter(re.findall(r"^(\w+) = Column\(", getsource(columns), re.MULTILINE))
    assert [name for name, count in definitions.items() if count > 1] == []
