"""The contracts in pyproject.toml order the packages. This covers the modules within them."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_cycle():
    # The graph also holds the imports inside functions and under TYPE_CHECKING.
    graph = grimp.build_graph("cudaprof", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "cudaprof.gui.session.area" in imports["cudaprof.gui.shell.window"]
    # This raises an error that names the modules of a cycle.
    TopologicalSorter(imports).prepare()
