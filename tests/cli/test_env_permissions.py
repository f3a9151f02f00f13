"""What `env` writes is no more open than its programs need."""

import stat
from pathlib import Path

import pytest
from support import cudaprof

pytestmark = pytest.mark.usefixtures("scripted", "cupti_double")


def modes(*paths):
    return [stat.S_IMODE(Path(path).stat().st_mode) for path in paths]


@pytest.mark.parametrize("starter", ["shell", "apptainer"])
def test_a_folder_for_our_own_programs_is_private(starter):
    assert cudaprof("env", "job", "--for", starter).returncode == 0
    assert set(modes("job", *Path("job").rglob("*"))) == {0o700, 0o600}


@pytest.mark.parametrize("starter", ["docker", "kubernetes"])
def test_a_containers_user_may_load_and_record_but_not_look_around(starter):
    assert "warning" not in cudaprof("env", "job", "--for", starter).stderr
    assert modes("job", "job/lib", "job/spool") == [0o711, 0o711, 0o1733]
    assert set(modes(*Path("job/lib").iterdir())) == {0o644}
    assert modes(*Path("job/spool").iterdir()) == [0o600]


@pytest.mark.parametrize("starter", ["shell", "docker"])
def test_folders_that_exist_keep_their_permissions(starter):
    existing = {"job": 0o750, "job/lib": 0o700, "job/spool": 0o700}
    for path, mode in existing.items():
        Path(path).mkdir()
        Path(path).chmod(mode)
    done = cudaprof("env", "job", "--for", starter)
    assert modes(*existing) == list(existing.values())
    assert ("chmod 1733" in done.stderr) == (starter == "docker")
