"""The files of a Hugging Face model, from a folder or from the Hub."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from mindcraft_jax.errors import MindCraftError

SENTENCE_MODULES = "modules.json"
_WEIGHTS = "model.safetensors"
_WEIGHT_INDEX = "model.safetensors.index.json"
_VOCABULARIES = ("tokenizer.json", "vocab.txt")
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_LARGE_FILE_BYTES = 2**24


def model_key(name: str) -> str:
    """Hashes a model: a folder by its contents, wherever it lies, and a Hub model by its name."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return hashlib.sha256(f"whole {name}".encode()).hexdigest()
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = (path for path in files if not any(part.startswith(".") for part in path.parts))
    return _digest(folder, visible, b"whole")


def bert_key(name: str) -> str:
    """Hashes a BERT by the files that Flax reads. Caches are stored under this key, so it cannot change."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return hashlib.sha256(name.encode()).hexdigest()
    read = ("config.json", *_VOCABULARIES, *_TOKENIZER_SETTINGS)
    files = (Path(path.name) for path in folder.iterdir())
    return _digest(folder, (path for path in files if path.suffix == ".safetensors" or path.name in read))


def _digest(folder: Path, files: Iterable[Path], start: bytes = b"") -> str:
    digest = hashlib.sha256(start)
    for path in sorted(files):
        stat = (folder / path).stat()
        # A large file is read again only if it has been written to, which always changes its ctime.
        read = _cached_file_digest if stat.st_size > _LARGE_FILE_BYTES else _file_digest
        digest.update(path.as_posix().encode() + read(folder / path, stat.st_ino, stat.st_ctime_ns))
    return digest.hexdigest()


def _file_digest(path: Path, *_: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


_cached_file_digest = cache(_file_digest)


def cached_revision(name: str) -> str | None:
    """Returns the commit of a Hub model that this machine has downloaded. It uses no network."""
    from huggingface_hub import errors, try_to_load_from_cache

    for filename in ("config.json", SENTENCE_MODULES):
        with suppress(errors.HFValidationError):
            if isinstance(path := try_to_load_from_cache(name, filename), str):
                return Path(path).parent.name
    return None


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


class ModelFiles:
    """Fetches a model's files on demand, so that the wrong kind of model costs no large download."""

    def __init__(self, name: str, role: str = "text encoder") -> None:
        self.name, self._role = name, role
        folder = Path(name).expanduser()
        self._local = folder if folder.is_dir() else None
        self.source = str(self._local or name)
        """What `from_pretrained` takes."""

    @cached_property
    def config(self) -> dict[str, Any]:
        config = self._config_folder() / "config.json"
        if not config.is_file():
            raise self.error("it has no config.json.")
        return self._read_json(config)

    @property
    def model_type(self) -> str:
        return self.config.get("model_type", "bert")  # The earliest BERT configs state no type.

    def error(self, cause: str) -> MindCraftError:
        return MindCraftError(f"Cannot load the {self._role} {self.name!r}: {cause}")

    def has(self, filename: str) -> bool:
        """Tells whether the model has a file. The Hub is asked unless the file has been downloaded."""
        if self._local:
            return (self._local / filename).is_file()
        from huggingface_hub import list_repo_files, try_to_load_from_cache

        with self._explain_hub_errors():
            cached = try_to_load_from_cache(self.name, filename)
            return isinstance(cached, str) or filename in list_repo_files(self.name)

    def has_beside_config(self, filename: str) -> bool:
        """Tells whether the file lies beside the config. For a downloaded model this needs no network."""
        return (self._config_folder() / filename).is_file()

    def _config_folder(self) -> Path:
        return self._folder_with(["config.json"], optional=[SENTENCE_MODULES])

    def sentence_modules(self) -> list[tuple[str, str]]:
        """Returns the class name and the folder of each module of a sentence encoder."""
        try:
            modules = json.loads((self._folder_with([SENTENCE_MODULES]) / SENTENCE_MODULES).read_bytes())
            return [(module["type"].rpartition(".")[2], module["path"]) for module in modules]
        except (ValueError, TypeError, KeyError) as error:
            raise self.error(f"{SENTENCE_MODULES} is not a list of modules ({error!r}).") from error

    def settings(self, *filenames: str, optional: Sequence[str] = ()) -> list[dict[str, Any]]:
        """Reads some JSON files, and then the `optional` ones. A file that the model lacks is empty."""
        folder = self._folder_with(*([name] for name in filenames), optional=optional)
        paths = (folder / name for name in (*filenames, *optional))
        return [self._read_json(path) if path.is_file() else {} for path in paths]

    def weight_files(self) -> list[Path]:
        folder = self._folder_with((_WEIGHTS, _WEIGHT_INDEX))
        whole, index = folder / _WEIGHTS, folder / _WEIGHT_INDEX
        if whole.is_file():
            return [whole]
        if not index.is_file():
            raise self.error(
                f"it has no {_WEIGHTS}. Pickled weights are never read; transformers' "
                "`save_pretrained` writes a model as safetensors."
            )
        shards = sorted(set(self._read_json(index).get("weight_map", {}).values()))
        folder = self._folder_with(*([shard] for shard in shards))
        if missing := [shard for shard in shards if not (folder / shard).is_file()]:
            raise self.error(f"it lacks {', '.join(missing)}, which {_WEIGHT_INDEX} lists.")
        return [folder / shard for shard in shards]

    def tokenizer(self) -> Any:
        import transformers

        folder = self._folder_with(_VOCABULARIES, optional=_TOKENIZER_SETTINGS)
        if not any((folder / filename).is_file() for filename in _VOCABULARIES):
            raise self.error(f"it has neither {' nor '.join(_VOCABULARIES)}.")
        settings = folder / "tokenizer_config.json"
        named = self.config | (self._read_json(settings) if settings.is_file() else {})
        # Not AutoTokenizer, which imports PyTorch wherever that is installed.
        class_name = named.get("tokenizer_class") or "BertTokenizer"
        try:
            return getattr(transformers, class_name).from_pretrained(folder)
        except Exception as error:  # The tokenizers library raises plain Exception.
            raise self.error(f"its tokenizer does not load ({error}).") from error

    def _folder_with(self, *needs: Sequence[str], optional: Sequence[str] = ()) -> Path:
        """Returns a folder with those of the named files that the model has, downloading them if needed.

        Each of `needs` lists alternatives. The Hub is asked only if no alternative has been downloaded.
        """
        if self._local:
            return self._local
        from huggingface_hub import hf_hub_download, list_repo_files, try_to_load_from_cache

        with self._explain_hub_errors():
            if isinstance(config := try_to_load_from_cache(self.name, "config.json"), str):
                folder = Path(config).parent
                if all(any((folder / name).is_file() for name in need) for need in needs):
                    return folder
            # File by file, as transformers does: some mirrors of the Hub cannot list a whole snapshot.
            folder = Path(hf_hub_download(self.name, "config.json")).parent
            for name in sorted({*chain(*needs), *optional} & set(list_repo_files(self.name))):
                hf_hub_download(self.name, name, revision=folder.name)
            return folder

    @contextmanager
    def _explain_hub_errors(self) -> Iterator[None]:
        from huggingface_hub import errors

        try:
            yield
        except errors.HFValidationError as error:
            raise self.error(
                "there is no such folder, and that is no Hugging Face model name. If a run's encoder has "
                "moved, repeat its training command with the new folder."
            ) from error
        except Exception as error:  # The client passes on the errors of its HTTP library.
            raise self.error(
                "there is no such folder, and the Hugging Face Hub did not give such a model. Check the "
                f"name, the network and, for a private model, your login. ({first_line(error)})"
            ) from error

    def _read_json(self, path: Path) -> dict[str, Any]:
        try:
            content = json.loads(path.read_bytes())
        except ValueError as error:
            raise self.error(f"{path.name} is not valid JSON ({error}).") from error
        if not isinstance(content, dict):
            raise self.error(f"{path.name} is not a JSON object.")
        return content
