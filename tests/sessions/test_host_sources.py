import pytest

from cudaprof.collector.settings import Settings
from cudaprof.project.consent import Request
from cudaprof.sessions.host_sources import files_on_host
from cudaprof.system.progress import Progress


def test_a_kernel_s_source_is_found_however_many_files_mention_it(server):
    callers = [server.home / f"caller{number}.cu" for number in range(45)]
    for caller in callers:
        caller.write_text("void run() { fill<<<1, 1>>>(); }\n")
    source = server.home / "site-packages/last.cu"  # Only the program's own list of its sources leads here.
    source.parent.mkdir()
    source.write_text("__global__ void fill() {}\n")
    (server.home / "app").write_text("\0".join(map(str, [*callers, source])))
    settings = Settings("app", host=server.name)
    Request(settings).agree()
    assert files_on_host("fill()", settings, Progress()) == [settings.paths.here(str(source))]


@pytest.mark.parametrize("is_named_in_binary", [True, False])
def test_the_source_of_a_program_on_the_path_is_found(server, is_named_in_binary):
    for folder in ("my tools", "sources", "work"):
        (server.home / folder).mkdir()
    program = server.home / "my tools/app"
    if is_named_in_binary:
        source = server.home / "sources/fill.cu"
        program.write_text(f"\0{source}\0")
    else:
        source = program.with_name("fill.cu")
        program.touch()
    program.chmod(0o755)
    source.write_text("__global__ void fill() {}\n")
    settings = Settings("app", working_folder="work", environment=(("PATH", str(program.parent)),), host=server.name)
    Request(settings).agree()
    assert files_on_host("fill()", settings, Progress()) == [settings.paths.here(str(source))]
