"""The built-in models, cores and frame encoders, each with its `Settings` class.

Nothing else in the package tests a model's name. The classes are named by import path, so that
settings can be read and listed without loading JAX.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from mindcraft_jax.config.declaring import check_settings, setting
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.plugins import find_class

_PAPER_MODEL_SETTINGS = ("core", "blank_cnn", "fast_forms", "logit_dropout")


@dataclass(frozen=True)
class PartSettings:
    """The base of a built-in part's settings. Its class attributes are the defaults for outside parts too."""

    ignores: ClassVar[tuple[str, ...]] = _PAPER_MODEL_SETTINGS
    """The shared settings, such as `width`, that have no effect on this model."""
    reads_moves: ClassVar[bool] = False
    """Whether the model reads dialogue moves from each line's words."""
    named_by_core: ClassVar[bool] = False
    """Whether tables call the model by the name of its core."""

    def __post_init__(self) -> None:
        check_settings(self)


class StandardSettings(PartSettings):
    ignores = ()
    named_by_core = True


class AcquisitionSettings(PartSettings):
    ignores = ("logit_dropout",)


class GroundedSettings(PartSettings):
    ignores = ("core", "blank_cnn", "logit_dropout", "frame_encoder", "precision")


class GraphSettings(PartSettings):
    ignores = (*_PAPER_MODEL_SETTINGS, "frame_encoder", "precision")


class ReaderSettings(PartSettings):
    ignores = (*GraphSettings.ignores, "width", "dropout", "plan", "features", "beliefs", "camera")
    reads_moves = True


@dataclass(frozen=True)
class RecurrentSettings(PartSettings):
    layers: int = setting(1, "Number of stacked layers", least=1, most=128)


@dataclass(frozen=True)
class TransformerSettings(RecurrentSettings):
    attention_heads: int = setting(8, "Number of attention heads. `width` must be a multiple of it", least=1)
    residual: bool = setting(
        False, "Make each layer a pre-norm residual block with a feed-forward part, and add a final norm"
    )


@dataclass(frozen=True)
class CnnSettings(PartSettings):
    cnn_channels: tuple[int, ...] = setting((8, 32, 128), "Output channels of each block, for 1 to 3 blocks")

    def __post_init__(self) -> None:
        if not 1 <= len(self.cnn_channels) <= 3 or min(self.cnn_channels) < 1:
            raise MindCraftError(
                f"cnn_channels must be 1 to 3 positive numbers, such as 16,64,128, not {self.cnn_channels}."
            )


class BuiltInPart(NamedTuple):
    path: str
    settings: type[PartSettings]


BUILT_IN_PARTS = {
    "model": {
        "standard": BuiltInPart("paper:PaperModel", StandardSettings),
        "grounded": BuiltInPart("grounded.model:GroundedModel", GroundedSettings),
        "reader": BuiltInPart("reader:ReaderModel", ReaderSettings),
        "graph": BuiltInPart("graph:GraphModel", GraphSettings),
        "acquisition": BuiltInPart("acquisition:AcquisitionModel", AcquisitionSettings),
    },
    "core": {
        "lstm": BuiltInPart("paper:Lstm", RecurrentSettings),
        "gru": BuiltInPart("paper:Gru", RecurrentSettings),
        "transformer": BuiltInPart("paper:Transformer", TransformerSettings),
    },
    "frame_encoder": {"cnn": BuiltInPart("paper:Cnn", CnnSettings)},
}
"""The parts, by the setting that chooses them and then by name. Paths are within `mindcraft_jax.models`."""


def find_part(kind: str, name: str, base: type) -> Any:
    """Imports the class that `name` stands for. `kind` is `model`, `core` or `frame_encoder`."""
    built_in = BUILT_IN_PARTS[kind]
    path = f"mindcraft_jax.models.{built_in[name].path}" if name in built_in else name
    return find_class(kind, path, built_in, base)
