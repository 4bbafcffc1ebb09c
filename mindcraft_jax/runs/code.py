"""Which version of the code made a run or a score. It reads source files, and imports none of them."""

import hashlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mindcraft_jax.config.config import Config
from mindcraft_jax.outside_code import code_digest, git_commit
from mindcraft_jax.plugins import is_import_path

PACKAGE = "mindcraft_jax"
_COMPUTING_FOLDERS = ("game", "tasks", "encoders", "data", "models", "training", "evaluation")
"""The folders that compute predictions and scores. An edit elsewhere makes no new version."""
_LOADED: dict[str, tuple] = {}


@dataclass(frozen=True)
class Code:
    """A version of the code.

    Attributes:
        version: A short hash of all the `sources`. It is empty if an earlier release did not record them.
        sources: A hash of this package's source, and one of each outside module's, by name.
        commits: For each of those that is in a git repository, its `commit` and whether it was `edited`.
    """

    version: str
    sources: Mapping[str, str]
    commits: Mapping[str, Mapping[str, Any]]

    @classmethod
    def running(cls, config: Config) -> "Code":
        """Returns the code that this process runs for a config, even if its files have been edited since."""
        named = (*config.outside_parts.values(), config.text_encoder, *config.task, *config.features)
        modules = [PACKAGE, *sorted({name.partition(":")[0] for name in named if is_import_path(name)})]
        loaded = {name: _as_loaded(name) for name in modules}
        sources = {name: digest for name, (digest, _) in loaded.items() if digest}
        commits = {name: commit for name, (_, commit) in loaded.items() if commit}
        return cls(hashlib.sha256(" ".join(sources.values()).encode()).hexdigest()[:8], sources, commits)

    def differs_from(self, other: "Code") -> list[str]:
        """Returns the modules that both use, in different versions."""
        if not (self.version and other.version):
            return [PACKAGE] * (self.version != other.version)
        return [name for name, digest in self.sources.items() if other.sources.get(name, digest) != digest]

    def edited_since(self) -> list[str]:
        """Returns the modules whose files are different today. One that cannot be found is not among them."""
        return [name for name, digest in self.sources.items() if _digest(name) not in (None, digest)]

    def __str__(self) -> str:
        commits = "; ".join(
            f"{name} at commit {one['commit'][:12]}" + " with edits" * one["edited"]
            for name, one in self.commits.items()
        )
        version = f"version {self.version}" if self.version else "an earlier release"
        return f"{version} ({commits})" if commits else version


UNRECORDED = Code("", {}, {})


def _as_loaded(module: str) -> tuple[str | None, dict[str, Any] | None]:
    """Reads a module's digest and commit once, and again only after it or a submodule is imported anew."""
    imported = (item for item in list(sys.modules.items()) if f"{item[0]}.".startswith(f"{module}."))
    specs = {name: getattr(one, "__spec__", None) for name, one in imported}  # each import makes a new spec
    before, facts = _LOADED.get(module, ({}, None))
    if not before or any(specs.get(name) is not spec for name, spec in before.items()):
        facts = _digest(module), git_commit(module)
    _LOADED[module] = specs, facts
    return facts


def _digest(module: str) -> str | None:
    if module != PACKAGE:
        return code_digest(module)
    # Parsing the whole package would take longer than reading a score does.
    digest, root = hashlib.sha256(), Path(__file__).parents[1]
    for file in sorted(file for folder in _COMPUTING_FOLDERS for file in (root / folder).rglob("*.py")):
        lines = (line.rstrip() for line in file.read_bytes().splitlines())
        digest.update(b"\n".join(line for line in lines if line and not line.lstrip().startswith(b"#")))
    return digest.hexdigest()
