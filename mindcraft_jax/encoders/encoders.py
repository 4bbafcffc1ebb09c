"""Finds a text encoder by its name, and decides how a pretrained one pools its tokens."""

import logging
from contextlib import suppress
from pathlib import Path

from mindcraft_jax.encoders.model_files import SENTENCE_MODULES, ModelFiles, bert_key, model_key
from mindcraft_jax.encoders.text_encoder import TextEncoder
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.plugins import find_class, is_import_path

AUTO, POOLER, OWN = POOLINGS = ("auto", "pooler", "own")
WHAT_CAN_BE_TRAINED = (
    "text_training=lora and full work with a BERT, such as google-bert/bert-base-uncased, and with a "
    "sentence encoder that is a BERT with first-token, mean or max pooling, such as "
    "sentence-transformers/all-MiniLM-L6-v2. Any other encoder needs text_training=frozen."
)

_BUILT_IN = {"mentions": "mindcraft_jax.encoders.mentions:MentionEncoder"}
_ORIGINAL_BERTS = ("google-bert/", "google/bert_")

_log = logging.getLogger(__name__)


def load_text_encoder(name: str, pooling: str = AUTO) -> TextEncoder:
    """Loads `mentions`, a `module:Class`, or a pretrained model from a folder or the Hugging Face Hub."""
    if found := _encoder_class(name):
        return found()
    if settled_pooling(name, pooling) == OWN:
        from mindcraft_jax.encoders.pytorch import SentenceEncoder

        return SentenceEncoder(name)
    from mindcraft_jax.encoders.bert import BertEncoder

    return BertEncoder(name)


def is_pretrained(name: str) -> bool:
    return not is_import_path(_BUILT_IN.get(name, name))


def pooling_needs_files(name: str, pooling: str) -> bool:
    """Tells whether the pooling can be resolved only by reading the model's files."""
    original = name.startswith(_ORIGINAL_BERTS) and not Path(name).is_dir()
    return pooling == AUTO and is_pretrained(name) and not original


def settled_pooling(name: str, pooling: str) -> str:
    """Resolves `auto` to `pooler` for a plain BERT, and to `own` for any other model."""
    if not pooling_needs_files(name, pooling):
        return POOLER if pooling == AUTO else pooling
    files = ModelFiles(name)
    if not files.has("config.json") and files.has(SENTENCE_MODULES):  # static embeddings, for one
        return OWN
    return OWN if files.model_type != "bert" or _is_sentence_bert(files) else POOLER


def _is_sentence_bert(files: ModelFiles) -> bool:
    """Tells whether a BERT is a sentence encoder. Few have a head, so with one the Hub is not asked."""
    has_head = files.config.get("architectures") and not _is_headless(files)
    return files.has_beside_config(SENTENCE_MODULES) if has_head else files.has(SENTENCE_MODULES)


def was_taken_for_plain_bert(name: str, pooling: str) -> bool:
    """Tells whether `auto` gave this sentence encoder's pooler to runs without pins, which must keep it."""
    if pooling != AUTO or not Path(name, "config.json").is_file():
        return False
    files = ModelFiles(name)
    return files.model_type == "bert" and not _is_headless(files) and files.has(SENTENCE_MODULES)


def _is_headless(files: ModelFiles) -> bool:
    return files.config.get("architectures") == ["BertModel"]


def warn_of_untrained_pooler(name: str, pooling: str) -> None:
    if pooling == OWN or not pooling_needs_files(name, AUTO):
        return
    with suppress(MindCraftError):  # A filled cache needs no model, so its files may be out of reach.
        files = ModelFiles(name)
        if _is_sentence_bert(files):
            if pooling == POOLER:
                _log.warning(
                    "%s is a sentence encoder, whose embeddings have nothing to do with BERT's pooler. "
                    "For those, leave out text_pooling=pooler.",
                    name,
                )
        elif pooling == AUTO and _is_headless(files):
            _log.warning(
                "%s was saved with no head, so its pooler may never have been trained. Say text_pooling=own "
                "for the mean of its tokens, or text_pooling=pooler if you do want the pooler.",
                name,
            )


def takes_raw_text(name: str, pooling: str) -> bool:
    return found.raw_text if (found := _encoder_class(name)) else pooling == OWN


def cache_key(name: str, pooling: str = POOLER) -> str:
    return model_key(name) if pooling == OWN else bert_key(name)


def _encoder_class(name: str) -> type[TextEncoder] | None:
    if is_pretrained(name):
        return None
    return find_class("text_encoder", _BUILT_IN.get(name, name), {}, TextEncoder)
