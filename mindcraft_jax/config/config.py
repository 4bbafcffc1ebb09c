"""The settings of a run, each declared once: its type, default, range and help.

They are grouped in sections, a class each. `Config` inherits from them all, so its attributes are flat.
"""

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Any

from mindcraft_jax.config.conversion import typed, typed_instance
from mindcraft_jax.config.declaring import Declaration, check_settings, setting
from mindcraft_jax.config.parts import BUILT_IN_PARTS, PartSettings
from mindcraft_jax.encoders.beliefs import NONE, SOURCES, TRUE_ANSWERS
from mindcraft_jax.encoders.encoders import AUTO, POOLER, POOLINGS, WHAT_CAN_BE_TRAINED, is_pretrained
from mindcraft_jax.encoders.inputs import BUILT_IN, feature_names
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.views import PROTOCOLS
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.plugins import is_import_path, listed_names
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.tasks.registry import predicts_agreement, task_names

INPUTS = ("D", "V", "D+V", "none")
_TEXT_LEARNING_RATES = {"lora": 2e-4, "full": 2e-5}


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    task: tuple[str, ...] = setting(
        KINDS, "What to predict: a task's name or `module:Class`. Join several with commas"
    )
    inputs: str = setting("D+V", "What the model is given: D is dialogue and V is video", choices=INPUTS)
    features: tuple[str, ...] = setting((), "Extra inputs of your own, each a `module:Class`")
    moves: str = setting(
        "none",
        "Dialogue moves as an input. `labelled` gives the true labels, which were made with hindsight. "
        "`predicted` trains a reader of moves beside the model",
        choices=("none", "labelled", "predicted"),
    )
    beliefs: str = setting(
        NONE,
        "The partner's beliefs as an input to a plan model: a belief run's folder for its predictions, "
        "`answers` for the true answers, which is hindsight, or `noise` as the control",
    )
    train_games: int = setting(
        0, "Train on only this many of the training games, drawn by the seed. 0 means all of them", least=0
    )
    plan: bool = setting(True, "Whether the model sees the observer's plan")
    camera: str = setting(
        "first",
        "First-person or third-person video. Agreement tasks always use third",
        choices=("first", "third"),
    )
    protocol: str = setting(
        "causal",
        "`paper` prepares games and trains as the authors' code does. `causal` never uses the future",
        choices=PROTOCOLS,
    )
    text_encoder: str = setting(
        "google-bert/bert-large-uncased",
        "What encodes the chat: a pretrained model's Hub name or folder, `mentions`, or `module:Class`",
    )
    text_pooling: str = setting(
        AUTO,
        "How a line's tokens become one vector: by BERT's pooler, in Flax, or by the encoder's own pooling, "
        "in PyTorch. `auto` is `pooler` for a plain BERT and `own` otherwise",
        choices=POOLINGS,
    )
    text_training: str = setting(
        "frozen",
        "Whether the text encoder is fine-tuned: not at all, through LoRA adapters, or in full. It must be a "
        "BERT, or a sentence encoder with that architecture",
        choices=("frozen", *_TEXT_LEARNING_RATES),
    )
    lora_rank: int = setting(8, "The rank of the adapters under `text_training=lora`", least=1, most=1024)


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """The settings that several models share. A model's `Settings.ignores` lists those it does not read."""

    model: str = setting(
        "standard",
        f"The model: {', '.join(f'`{name}`' for name in BUILT_IN_PARTS['model'])} or `module:Class`. "
        "`standard` is the paper's. Inside the `model` section, write `name`",
    )
    width: int = setting(1024, "Hidden size of the core, or of a smaller model's hidden layers", least=1)
    dropout: float = setting(0.2, "Dropout rate", least=0, most=0.99)
    options: dict[str, Any] = field(
        default_factory=dict,
        hash=False,
        metadata={"declaration": Declaration("The settings that the model's parts declare, as `model.KEY`")},
    )
    core: str = setting("transformer", "The sequence layer: `lstm`, `gru`, `transformer` or `module:Class`")
    frame_encoder: str = setting(
        "cnn", "What encodes the video: `cnn`, a frozen image model's Hub name or folder, or `module:Class`"
    )
    blank_cnn: bool = setting(False, "Without V, run the CNN on black frames, as the authors do")
    logit_dropout: bool | None = setting(
        None, "Apply dropout to the logits, as the authors do. `null` means only under `protocol=paper`"
    )
    fast_forms: bool = setting(
        True, "Use the fast kernels. If false, stock JAX operations compute the same, more slowly"
    )


@dataclass(frozen=True, kw_only=True)
class OptimizerSettings:
    optimizer: str = setting(
        "adam",
        "The Optax optimizer. `sgd` has a momentum of 0.9. Inside the `optimizer` section, write `name`",
        choices=("adam", "adamw", "sgd", "rmsprop", "lion", "lamb"),
    )
    learning_rate: float = setting(1e-3, "Peak learning rate", least=0)
    text_learning_rate: float | None = setting(
        None,
        "Peak learning rate of a text encoder that is fine-tuned. `null` means "
        + " and ".join(f"{rate:g} for `{way}`" for way, rate in _TEXT_LEARNING_RATES.items()),
        least=0,
    )
    warmup_updates: int = setting(0, "Number of updates of linear warm-up", least=0, most=2**31 - 1)
    schedule: str = setting(
        "constant", "How the learning rate decays after warm-up", choices=("constant", "linear", "cosine")
    )
    decay_updates: int = setting(
        0,
        "The update at which the learning rate reaches 0. If 0, that is the end of the last epoch",
        least=0,
        most=2**31 - 1,
    )
    frozen: tuple[str, ...] = setting(
        (), "Parts of the model that are not trained, such as `frame_encoder` or `heads/task`"
    )
    weight_decay: float = setting(
        1e-4,
        "Weight decay: decoupled for `adamw`, `lion` and `lamb`, otherwise added to the clipped gradient",
        least=0,
    )
    clip_norm: float = setting(1.0, "Maximum global gradient norm", least=1e-9)
    carry_gradients: bool | None = setting(
        None,
        "Add the last clipped gradient to each new one, as the authors do by never clearing gradients. "
        "`null` means only under `protocol=paper`",
    )


@dataclass(frozen=True, kw_only=True)
class TrainerSettings:
    seed: int = setting(0, "Random seed for initial weights, data order and dropout", least=0, most=2**31 - 1)
    epochs: int = setting(1000, "Maximum number of epochs", least=1)
    min_epochs: int = setting(
        100, "Early stopping waits until the epoch's index, counted from 0, is above this", least=0
    )
    patience: int = setting(
        20,
        "Stop when validation F1, averaged over tasks, has not improved for more epochs than this",
        least=0,
    )
    early_stopping: bool = setting(
        True, "If false, or with no validation answers, train for all `epochs` and keep the last weights"
    )
    batch_size: int = setting(1, "Global batch size, in player views", least=1)
    loss_over: str = setting(
        "views",
        "Whether each view or each answer counts equally in a batch's loss",
        choices=("views", "answers"),
    )
    precision: str = setting(
        "float32",
        "Precision of matrix products and convolutions. Weights stay float32",
        choices=("float32", "tensorfloat32", "bfloat16"),
    )
    init_from: str = setting(
        "", "A run folder to fine-tune. Weights that it lacks, such as a new head, are newly initialised"
    )
    checkpoint_seconds: float = setting(
        60.0, "Seconds between checkpoints. The first and the last epoch are always saved", least=0
    )


SECTIONS: dict[str, Any] = {
    "data": DataSettings,
    "model": ModelSettings,
    "optimizer": OptimizerSettings,
    "trainer": TrainerSettings,
}


@dataclass(frozen=True, kw_only=True)
class Config(TrainerSettings, OptimizerSettings, ModelSettings, DataSettings):
    """Every setting of a run, as a flat attribute. `load_config` makes one, and `train --help` lists them."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "task", task_names(self.task))
        object.__setattr__(self, "features", feature_names(self.features or ()))
        object.__setattr__(self, "frozen", tuple(filter(None, listed_names(self.frozen or ()))))
        object.__setattr__(self, "init_from", self.init_from or "")
        check_settings(self)
        for key, declared in FIELDS.items():
            value = getattr(self, key)
            if declared.type in (bool, bool | None) and isinstance(value, str):  # "false" would count as true
                object.__setattr__(self, key, typed(key, value, declared.type))
        if self.schedule != "constant" and 0 < self.decay_updates <= self.warmup_updates:
            raise MindCraftError("decay_updates counts from the start, so it must be over warmup_updates.")
        if self.blank_cnn and self.names_frame_model:
            raise MindCraftError(f"blank_cnn needs a CNN, but frame_encoder={self.frame_encoder} is frozen.")
        if self.trains_text and not is_pretrained(self.text_encoder):
            raise MindCraftError(f"text_encoder={self.text_encoder} cannot be trained. {WHAT_CAN_BE_TRAINED}")
        unowned = [key for key in self.options if key.partition(".")[0] not in BUILT_IN_PARTS]
        if unowned and not self.outside_parts:
            raise MindCraftError(
                f"options.{min(unowned)} is not used. Give a part's settings to load_config."
            )
        try:  # as a run folder will give them back, so that a resumed run's config is equal
            object.__setattr__(self, "options", json.loads(json.dumps(self.options)))
        except (TypeError, ValueError) as error:
            raise MindCraftError(f"options must be plain JSON values: {error}.") from error
        if self.predicts_agreement:
            object.__setattr__(self, "camera", "third")
        self._add_moves_inputs()
        if self.beliefs != NONE:
            self._add_beliefs_feature()

    def _add_beliefs_feature(self) -> None:
        """Checks that beliefs may be an input to this run, and adds their feature."""
        if asked := [task for task in self.task if task in TASKS]:
            raise MindCraftError(f"beliefs is an input to the plan tasks, and would give away {asked[0]}.")
        if self.protocol != "causal":
            raise MindCraftError("beliefs needs protocol=causal.")
        object.__setattr__(self, "features", feature_names([*self.features, "beliefs"]))

    def _add_moves_inputs(self) -> None:
        """Adds the task and the feature that dialogue moves call for."""
        if self.moves == "labelled" and "move" in self.task:
            raise MindCraftError("moves=labelled would give the task move its own answers.")
        reads = self.moves == "predicted" or self._model_settings.reads_moves
        if reads and not self.uses_dialogue:
            raise MindCraftError(f"Moves are read from the chat, and inputs={self.inputs} has none.")
        if self.moves == "predicted":
            if self.task == ("move",):
                raise MindCraftError(
                    "moves=predicted is an input to other tasks. For move alone, leave it out."
                )
            object.__setattr__(self, "task", task_names([*self.task, "move"]))
        own = [name for name in self.features if name not in BUILT_IN]
        implied = ["words"] if reads else ["moves"] * (self.moves == "labelled")
        object.__setattr__(self, "features", feature_names([*own, *implied]))

    @classmethod
    def from_stored(cls, settings: dict[str, Any]) -> "Config":
        """Reads a run's stored settings. Runs from before `text_pooling` existed used BERT's pooler."""
        config = cls(**settings)
        pooled = (
            "text_pooling" not in settings and config.uses_dialogue and is_pretrained(config.text_encoder)
        )
        return dataclasses.replace(config, text_pooling=POOLER) if pooled else config

    def settings_of(self, part: Any) -> Any:
        """Returns an instance of the `Settings` class that `part` declares, filled from `options`."""
        for kind, declared in self.built_in_parts.items():
            if declared is part.Settings:  # its options are kept apart, as `core.layers`
                own = {key.removeprefix(f"{kind}."): one for key, one in self.options.items() if "." in key}
                return typed_instance(declared, own, prefix="model.")
        return typed_instance(part.Settings, self.options, prefix="model.")

    @property
    def _model_settings(self) -> type[PartSettings]:
        """The model's `Settings`. An outside model gets the defaults, so that it need not be imported."""
        built_in = BUILT_IN_PARTS["model"].get(self.model)
        return built_in.settings if built_in else PartSettings

    @property
    def model_name(self) -> str:
        """The name that tables give the model."""
        return self.core if self._model_settings.named_by_core else self.model

    @property
    def built_in_parts(self) -> dict[str, type[PartSettings]]:
        """The `Settings` class of each built-in part that is chosen, by the setting that chooses it."""
        chosen = {kind: parts.get(getattr(self, kind)) for kind, parts in BUILT_IN_PARTS.items()}
        return {kind: part.settings for kind, part in chosen.items() if part}

    @property
    def outside_parts(self) -> dict[str, str]:
        """Each `module:Class` that may take options, keyed by the setting that chooses it."""
        return {kind: getattr(self, kind) for kind in BUILT_IN_PARTS if is_import_path(getattr(self, kind))}

    @property
    def belief_run(self) -> str:
        """The folder of the run whose predictions are an input. It is empty if there is none."""
        return "" if self.beliefs in SOURCES else self.beliefs

    @property
    def has_hindsight(self) -> bool:
        """Whether the model is given something that the observer could not have known."""
        return self.moves == "labelled" or self.beliefs == TRUE_ANSWERS

    @property
    def drops_logits(self) -> bool:
        return self.protocol == "paper" if self.logit_dropout is None else self.logit_dropout

    @property
    def carries_gradients(self) -> bool:
        return self.protocol == "paper" if self.carry_gradients is None else self.carry_gradients

    @property
    def uses_dialogue(self) -> bool:
        return "D" in self.inputs

    @property
    def trains_text(self) -> bool:
        return self.uses_dialogue and self.text_training != "frozen"

    @property
    def peak_text_learning_rate(self) -> float:
        given = self.text_learning_rate
        return _TEXT_LEARNING_RATES[self.text_training] if given is None else given

    @property
    def uses_video(self) -> bool:
        return "V" in self.inputs

    @property
    def names_frame_model(self) -> bool:
        return "/" in self.frame_encoder

    @property
    def frame_model(self) -> str | None:
        """The pretrained model whose vectors take the place of frames, if there is one."""
        used = self.uses_video and "frame_encoder" not in self._model_settings.ignores
        return self.frame_encoder if used and self.names_frame_model else None

    @property
    def predicts_agreement(self) -> bool:
        return predicts_agreement(self.task)


FIELDS = {declared.name: declared for declared in dataclasses.fields(Config)}
