import logs
import pytest
from logs import written
from support import problem_codes

import cudaprof


def test_a_folder_of_separate_runs_draws_a_warning():
    for folder, text in (("driver", logs.DRIVER_PAIRS), ("nvprof", logs.NVPROF_TRACE_CSV)):
        for name in "ab":
            written(text, f"{folder}/{name}")
        assert "not_ranks" in problem_codes(cudaprof.open(folder))
    with pytest.raises(cudaprof.CudaprofError, match="a folder with projects"):
        cudaprof.open(logs.classic_project().parent)
