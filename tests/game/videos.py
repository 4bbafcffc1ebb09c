"""Small videos in each format."""

import av
import numpy as np
from PIL import Image


def numbered(count, height=96, width=96):
    """RGB pictures whose red is their number."""
    pictures = np.zeros((count, height, width, 3), np.uint8)
    pictures[..., 0] = np.arange(count)[:, None, None]
    return pictures


def save_gif(pictures, path, **options):
    first, *rest = map(Image.fromarray, pictures)
    first.save(path, "GIF", save_all=True, append_images=rest, **options)


def save_npz(pictures, path):
    np.savez_compressed(path, data=pictures[..., ::-1])


def save_movie(pictures, path, rate):
    lossless = {".mp4": ("png", "rgb24"), ".mov": ("png", "rgb24"), ".flv": ("flashsv", "bgr24")}
    codec, pixels = lossless.get(path.suffix, ("ffv1", "bgr0"))
    if path.suffix == ".webm":
        codec, pixels = "libvpx-vp9", "yuv420p"
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate)
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *pictures.shape[1:3], pixels
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
