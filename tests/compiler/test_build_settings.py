import json
from pathlib import Path

import pytest

from cudaprof.compiler.build_settings import BuildSettings
from cudaprof.errors import CudaprofError

CMAKE = (
    "ccache /usr/local/cuda/bin/nvcc -forward-unknown-to-host-compiler -DA=1 --options-file includes.rsp -O3 "
    '"--generate-code=arch=compute_80,code=[sm_80,sm_86,compute_80]" -gencode arch=compute_90a,code=sm_90a '
    "-Xcompiler -c -MD -MT k.o -MF k.o.d -x cu -dc ../src/k.cu -o k.o"
)


def write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8")
    return Path(path).resolve()


def test_a_compilation_database_gives_its_flags_without_those_that_would_clash(tmp_path):
    write("build/includes.rsp", '-I"../a b" -isystem /c')
    entries = [{"directory": str(tmp_path / "build"), "command": CMAKE, "file": "../src/k.cu"}]
    settings = BuildSettings(defines=("B",), flags=("--keep", "-ptx", "-G"), compile_commands=Path("build"))
    write("build/compile_commands.json", "\ufeff" + json.dumps(entries))
    found = settings.invocation(Path("src/k.cu"))
    assert (found.archs, found.folder) == (("sm_80", "sm_86", "sm_90a"), tmp_path / "build")
    assert found.flags == (
        *("-forward-unknown-to-host-compiler", "-DA=1", "-I../a b", "-isystem", "/c", "-O3", "-Xcompiler", "-c"),
        *("-rdc=true", "-DB", "-G"),
    )
    assert settings.invocation(Path("src/k.cuh")) == found


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "is no compilation database"),
        ('[{"file": "k.cu"}]', "lacks 'directory'"),
        ("[]", "has no command for k.cu|has no command for /"),
        ('[{"directory": ".", "file": "k.cu", "arguments": ["clang++", "k.cu"]}]', "not compile k.cu with nvcc"),
    ],
)
def test_a_bad_compilation_database_is_named(text, cause):
    with pytest.raises(CudaprofError, match=cause):
        BuildSettings(compile_commands=write("c.json", text)).invocation(Path("k.cu"))
