import csv
import io

import pyarrow as pa

from cudaprof.reports.spreadsheet import write_csv


def test_names_stay_text_and_numbers_stay_exact():
    names = ["=1+1", "+a", "-a", "@a", 'f<a, "b">\n', None]
    target = io.BytesIO()
    write_csv([pa.record_batch({"name": names, "start_ns": [-5, 2**60 + 1, 0, 0, 0, None]})], target)
    assert list(csv.reader(io.StringIO(target.getvalue().decode()))) == [
        ["name", "start_ns"],
        ["'=1+1", "-5"],
        ["'+a", str(2**60 + 1)],
        ["'-a", "0"],
        ["'@a", "0"],
        ['f<a, "b">\n', "0"],
        ["", ""],
    ]
