"""A read-only install works, and never keeps Numba's pickles where others can write."""

import os
import pwd
import runpy

import numba
import pytest

SOURCE = "from fedfair.threads import kernel\n@kernel\ndef double(x):\n    return 2 * x\n"


@pytest.fixture
def caches(tmp_path, monkeypatch):
    """Call it to run a kernel of a read-only install. It gives the folders that got a cache."""

    def no_such_user(_):
        raise KeyError

    for name, mode in {"install": 0o755, "home": 0o755, "public": 0o1777}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(mode)
    (tmp_path / "install" / "module.py").write_text(SOURCE)
    (tmp_path / "install" / "__pycache__").touch()  # A file in its place stops even root.
    monkeypatch.chdir(tmp_path / "public")
    monkeypatch.setattr(pwd, "getpwuid", no_such_user)
    for variable in "HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR":
        monkeypatch.delenv(variable, raising=False)

    def run(**environment):
        for variable, folder in environment.items():
            monkeypatch.setenv(variable, folder and str(tmp_path / folder))
        numba.core.config.reload_config()
        assert runpy.run_path(tmp_path / "install" / "module.py")["double"](21) == 42
        assert not list((tmp_path / "public").iterdir())
        return {file.relative_to(tmp_path).parts[0] for file in tmp_path.rglob("*.nbi")}

    yield run
    monkeypatch.undo()
    numba.core.config.reload_config()


@pytest.mark.parametrize(
    "environment",
    [
        {},
        {"HOME": "install/module.py"},
        {"HOME": "public"},
        {"HOME": "public/absent"},
        {"HOME": "home", "XDG_CACHE_HOME": "public/cache"},
        {"HOME": "home", "XDG_CACHE_HOME": ""},
        {"NUMBA_CACHE_DIR": "install/module.py"},
    ],
    ids=str,
)
def test_with_no_private_place_a_kernel_runs_uncached(caches, environment):
    assert caches(**environment) == set()


def test_a_home_that_another_user_owns_gets_no_cache(caches, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert caches(HOME="home") == set()


@pytest.mark.parametrize("variable", ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"])
def test_the_users_own_place_is_used(caches, variable):
    assert caches(**{variable: "home"}) == {"home"}


def test_an_install_that_can_be_written_keeps_its_own_cache(caches, tmp_path):
    (tmp_path / "install" / "__pycache__").unlink()
    assert caches() == {"install"}
