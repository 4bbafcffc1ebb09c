"""Finds the settings that have no effect on a run."""

from collections.abc import Sequence
from typing import Any

from mindcraft_jax.config.config import Config
from mindcraft_jax.config.conversion import declared_types
from mindcraft_jax.config.options import BUILT_IN_OPTIONS, OPTION, full_name, ignored_by_model


def why_unused(key: str, value: Any, configs: Sequence[Config]) -> str | None:
    """The end of a sentence about `key=value`, if none of `configs` heeds it."""
    reasons = [_reason(key, value, config) for config in configs]
    return reasons[0] if all(reasons) else None


def contested(key: str, config: Config) -> str | None:
    """The end of a sentence about `key`, if an outside part gets it where a built-in one could have."""
    short = key.removeprefix(OPTION)
    if short not in BUILT_IN_OPTIONS or full_name(config, short) != short or "model" in config.outside_parts:
        return None
    if _of_a_part(built_in := BUILT_IN_OPTIONS[short], config):
        return None
    owners = " and ".join(config.outside_parts.values())
    return f"goes only to {owners}: for the built-in part, write model.{built_in}"


def _reason(key: str, value: Any, config: Config) -> str | None:
    ignored = ignored_by_model(config)
    if key.startswith(OPTION):
        return _of_a_part(full_name(config, key.removeprefix(OPTION)), config)
    if key in ignored:
        return f"is ignored: the model {config.model} has no such setting"
    if key in ("text_encoder", "text_pooling") and not config.uses_dialogue:
        return f"is ignored: inputs={config.inputs} has no dialogue"
    if not config.uses_video and (key == "camera" or (key == "frame_encoder" and not config.blank_cnn)):
        return f"is ignored: inputs={config.inputs} has no video"
    if key == "inputs" and config.uses_video and "camera" in ignored:
        return f"is partly ignored: the model {config.model} sees no video"
    if key == "camera" and config.predicts_agreement and value != config.camera:
        return f"is overridden: agreement tasks always use camera={config.camera}"
    if key == "blank_cnn" and config.blank_cnn and config.uses_video:
        return f"is ignored: inputs={config.inputs} has real frames"
    if key == "decay_updates" and config.schedule == "constant":
        return "is ignored: the schedule is constant"
    if key in ("min_epochs", "patience") and not config.early_stopping:
        return "is ignored: early_stopping is false"
    return None


def _of_a_part(option: str, config: Config) -> str | None:
    if option not in BUILT_IN_OPTIONS.values():
        return None
    kind, key = option.split(".")
    if reason := _reason(kind, getattr(config, kind), config):
        return reason
    if kind not in config.built_in_parts or key not in declared_types(config.built_in_parts[kind]):
        return f"is ignored: {kind}={getattr(config, kind)} has no such setting"
    return None
