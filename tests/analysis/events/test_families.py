from cudaprof.analysis.events.families import OTHER, families


def test_a_kernel_with_an_empty_name_has_a_family():
    assert families([""]) == [OTHER]
