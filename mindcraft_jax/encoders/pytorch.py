"""Pretrained encoders of text and of frames, run by their own libraries. They need the `torch` extra."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from jaxtyping import Float32

from mindcraft_jax.encoders.model_files import ModelFiles, first_line
from mindcraft_jax.encoders.text_encoder import TextEncoder
from mindcraft_jax.game.types import Frames

NO_FRAME_VECTOR = "it has neither a pooler nor a class token, so no one vector stands for a whole frame."
_FRAMES_PER_BATCH = 16


class SentenceEncoder(TextEncoder):
    """Runs sentence-transformers. Its default pooling is the mean of the tokens, or a decoder's last one."""

    raw_text = True

    def __init__(self, name: str) -> None:
        files = ModelFiles(name)
        with _loading(files):
            from sentence_transformers import SentenceTransformer

            self._model = SentenceTransformer(files.source, model_kwargs={"dtype": "float32"})
            self.width = len(self._model.encode("hello"))

    def encode(self, texts: Sequence[str]) -> Float32[np.ndarray, "text width"]:
        # Half an emoji, which JSON can hold, is not valid Unicode.
        valid = [text.encode(errors="ignore").decode() for text in texts]
        vectors = self._model.encode(valid, show_progress_bar=False)
        return np.asarray(vectors, np.float32).reshape(len(texts), self.width)


class ImageEncoder:
    """Encodes a frame as CLIP's image embedding, or else as the pooled output, or else as the first token."""

    def __init__(self, files: ModelFiles) -> None:
        with _loading(files):
            import torch
            from transformers import AutoModel
            from transformers.models.auto.image_processing_auto import AutoImageProcessor

            # Pillow's, so that the vectors do not depend on whether torchvision is installed.
            self._processor = AutoImageProcessor.from_pretrained(files.source, backend="pil")
            model, found = AutoModel.from_pretrained(files.source, dtype="float32", output_loading_info=True)
        if lacking := [key for key in found["missing_keys"] if not key.startswith("pooler.")]:
            raise files.error(f"its weights lack {min(lacking)}.")
        self._has_pooler = not found["missing_keys"]  # else the library has made one up
        self._has_class_token = any("cls_token" in name for name, _ in model.named_parameters())
        self._files = files
        self._model = model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")

    def encode(self, frames: Frames) -> Iterator[Float32[np.ndarray, "frame width"]]:
        """Yields the frames' vectors, one batch at a time."""
        import torch

        run = getattr(self._model, "get_image_features", self._model)
        for start in range(0, len(frames), _FRAMES_PER_BATCH):
            pixels = self._processor(list(frames[start : start + _FRAMES_PER_BATCH]), return_tensors="pt")
            with torch.inference_mode():
                output = run(**pixels.to(self._model.device))
            pooled = output.get("pooler_output") if self._has_pooler else None
            if pooled is None and not self._has_class_token:
                raise self._files.error(NO_FRAME_VECTOR)
            yield (output.last_hidden_state[:, 0] if pooled is None else pooled).flatten(1).cpu().numpy()


@contextmanager
def _loading(files: ModelFiles) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise files.error(
            f"it runs in PyTorch, which `pip install '.[torch]'` in the checkout adds. ({first_line(error)})"
        ) from error
    except Exception as error:  # These libraries raise all kinds for a model that they cannot use.
        raise files.error(" ".join(str(error).split())) from error
