"""Finds the settings that have no effect on a run."""

from collections.abc import Sequence
from typing import Any

from mindcraft_jax.config.config import Config
from mindcraft_jax.config.conversion import declared_types
from mindcraft_jax.config.options import BUILT_IN_OPTIONS, OPTION, full_name, ignored_by_model


def why_unused(key: str, value: Any, configs: Sequence[Config]) -> str | None:
    """Explains why none of `configs` uses `key=value`, as the end of a sentence. Returns None if one does."""
    reasons = [_why_unused_by(key, value, config) for config in configs]
    return reasons[0] if all(reasons) else None


def why_shadowed(key: str, config: Config) -> str | None:
    """Explains, as the end of a sentence, that an outside part takes a `key` that a built-in one also has."""
    short = key.removeprefix(OPTION)
    if short not in BUILT_IN_OPTIONS or full_name(config, short) != short or "model" in config.outside_parts:
        return None
    if _why_option_is_unused(built_in := BUILT_IN_OPTIONS[short], config):
        return None
    owners = " and ".join(config.outside_parts.values())
    return f"goes only to {owners}: for the built-in part, write model.{built_in}"


def _why_unused_by(key: str, value: Any, config: Config) -> str | None:
    ignored = ignored_by_model(config)
    if key.startswith(OPTION):
        return _why_option_is_unused(full_name(config, key.removeprefix(OPTION)), config)
    if key in ignored and not (key == "precision" and config.trains_text):
        return f"is ignored: the model {config.model} has no such setting"
    if (key.startswith("text_") or key == "lora_rank") and not config.uses_dialogue:
        return f"is ignored: inputs={config.inputs} has no dialogue"
    if (key == "lora_rank" and config.text_training != "lora") or (
        key == "text_learning_rate" and not config.trains_text
    ):
        return f"is ignored: text_training is {config.text_training}"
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


def _why_option_is_unused(option: str, config: Config) -> str | None:
    if option not in BUILT_IN_OPTIONS.values():
        return None
    kind, key = option.split(".")
    if reason := _why_unused_by(kind, getattr(config, kind), config):
        return reason
    if kind not in config.built_in_parts or key not in declared_types(config.built_in_parts[kind]):
        return f"is ignored: {kind}={getattr(config, kind)} has no such setting"
    return None
