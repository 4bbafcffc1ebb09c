"""Keeps two different experiments from running in one folder at once, where their seeds would mix."""

import json
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.runs.folder import differences

FORMAT_VERSION = 1
_NAME = re.compile(r"\.running-[0-9a-f]{32}\.json")


@contextmanager
def claimed(
    root: epath.Path, settings: Mapping[str, Config], fingerprint: str, folds: int | None
) -> Iterator[None]:
    """Records what this process trains, by each setting's folder, and refuses a conflicting experiment.

    Other shards of the same experiment may run beside it.

    A claim counts only while its lock is held, so a killed job never blocks the next.
    """
    name, ours = f".running-{uuid.uuid4().hex}", {"fingerprint": fingerprint, "folds": folds}
    refusal = f"Another experiment is running in {root}. Stop it, or use another --workdir."

    def conflicts(claim: dict) -> bool:
        theirs = {key: Config.from_stored(config) for key, config in claim["settings"].items()}
        differing = (
            differences(theirs[key], settings[key], but=["seed"]) for key in theirs.keys() & settings.keys()
        )
        return (
            any(claim[key] != value for key, value in ours.items())
            or ("" in theirs) != ("" in settings)
            or any(differing)
        )

    try:
        with storage.locked(root, name, refusal):
            configs = {key: asdict(config) for key, config in settings.items()}
            storage.write_json(
                root / f"{name}.json", {"format_version": FORMAT_VERSION, **ours, "settings": configs}
            )
            for path in storage.children(root):
                content = _NAME.fullmatch(path.name) and storage.read_if_present(path)
                if content and conflicts(json.loads(content)):
                    with storage.locked(root, path.stem, refusal):
                        _remove(root, path.stem)
            yield
    finally:
        _remove(root, name)


def _remove(root: epath.Path, name: str) -> None:
    for suffix in (".json", ".lock"):
        with suppress(OSError):
            storage.remove(root / f"{name}{suffix}")
