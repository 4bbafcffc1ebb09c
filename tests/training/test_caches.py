"""The caches of compiled programs: JAX's on disk, and ours in memory."""

import os
from types import SimpleNamespace

import jax
import pytest

from mindcraft_jax.config.files import read_settings
from mindcraft_jax.experiments.grid import make_grid
from mindcraft_jax.training import programs
from mindcraft_jax.training.devices import make_mesh
from mindcraft_jax.training.process import _cache_compiled_programs

XLA_CACHES, FOLDER = "jax_persistent_cache_enable_xla_caches", "jax_compilation_cache_dir"
JAX_DEFAULT = "xla_gpu_per_fusion_autotune_cache_dir"


@pytest.fixture
def options(monkeypatch, tmp_path):
    """JAX's options as a new process has them. The real ones are left alone."""
    options = jax.config.values | {FOLDER: None, XLA_CACHES: JAX_DEFAULT}
    monkeypatch.setattr(jax, "config", SimpleNamespace(values=options, update=options.__setitem__))
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    return options


def test_the_shared_autotuning_cache_is_off(options, tmp_path):
    _cache_compiled_programs()
    assert options[XLA_CACHES] == "none" and options[FOLDER].startswith(str(tmp_path))


@pytest.mark.parametrize(("value", "in_environment"), [(JAX_DEFAULT, True), ("all", False)])
def test_the_users_choice_of_xla_caches_is_kept(options, value, in_environment):
    options[XLA_CACHES] = value
    if in_environment:
        os.environ[XLA_CACHES.upper()] = value
    _cache_compiled_programs()
    assert options[XLA_CACHES] == value


def test_a_job_with_no_home_has_no_compilation_cache(options, monkeypatch):
    del os.environ["HOME"]
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    _cache_compiled_programs()
    assert options[FOLDER] is None


def test_every_cell_of_table_2_keeps_its_programs_on_every_device(monkeypatch, request):
    monkeypatch.setattr(programs, "Programs", lambda *_: object())
    programs._cached_programs.cache_clear()
    request.addfinalizer(programs._cached_programs.cache_clear)
    cells = make_grid(read_settings("table2"), {}).settings
    runs = [(cell.config, 1024, make_mesh(1, [device])) for cell in cells for device in jax.devices()]
    first = [programs.programs_for(*run) for run in runs]
    assert [programs.programs_for(*run) for run in runs] == first
    assert len(set(first)) == len(runs)
