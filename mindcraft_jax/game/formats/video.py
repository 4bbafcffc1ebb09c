"""Reads one frame a second from a GIF, an `.npz` cache or a movie, which is decoded as a stream."""

import math
import warnings as python_warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.options import FRAME_PIXELS, VIDEO_FRAMES, LimitError, ReadOptions
from mindcraft_jax.game.formats.textfiles import LFS_POINTER
from mindcraft_jax.game.frames import NO_CROP, Crop, Picture, to_frame
from mindcraft_jax.game.types import FRAME_SHAPE, Frames, Video

VIDEO_SUFFIXES = (".npz", ".gif", ".mp4", ".avi", ".mkv", ".mov", ".webm", ".flv")
"""Where a camera has several files, the earliest of these that can be decoded is used."""

# FFmpeg also knows playlists, which would have it open other files and addresses.
_CONTAINERS = {"format_whitelist": "gif,mov,avi,matroska,flv"}
_LOWEST_RATE = 6
_UNNOTICED_CUT_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class DecodedVideo(Video):
    recorded_seconds: int
    """The file's length, which may be more than the game's."""


def stride_for(frames: int, seconds: int) -> int:
    """Infers the frames a second from a count of frames, by the authors' rule."""
    rate = frames // seconds
    return _LOWEST_RATE if rate < 10 else 12 if rate < 20 else 30 if rate < 45 else 60


def read_video(
    path: Path, label: str, seconds: int, options: ReadOptions, warnings: list[str], crop: Crop = NO_CROP
) -> DecodedVideo | None:
    """Reads the video of a game of `seconds` seconds. Warns and returns None if it cannot be decoded."""
    try:
        with path.open("rb") as file:
            frames, recorded = _Decoder(file, label, seconds, options, crop, warnings).decode()
    except (LimitError, ImportError):
        raise
    except Exception as error:  # The decoders raise a dozen unrelated types on a damaged file.
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        warnings.append(f"{label}: cannot be decoded ({cause}), and counts as missing.")
        return None
    if not seconds / 2 <= recorded <= seconds * 2:
        warnings.append(f"{label}: reads as {recorded} s of video, but the game lasts {seconds} s.")
    return DecodedVideo(len(frames), frames.view, recorded)


class _Packets(NamedTuple):
    """What a file's packets tell without being decoded. Times are in seconds."""

    frames: int
    decoding_times: list[float]
    end: float
    stated_end: float

    @property
    def is_cut_off(self) -> bool:
        # Some containers do not say how long the last frame lasts.
        last_gap = sum(np.diff(self.decoding_times[-2:]))
        return self.end + last_gap + _UNNOTICED_CUT_SECONDS < self.stated_end


@dataclass(frozen=True)
class _Decoder:
    """Decodes one video file. Each format's method returns the kept frames and the length in seconds."""

    file: IO[bytes]
    label: str
    seconds: int
    options: ReadOptions
    crop: Crop
    warnings: list[str]

    def decode(self) -> tuple[Frames, int]:
        head = self.file.read(len(LFS_POINTER))
        self.file.seek(0)
        if head == LFS_POINTER:
            raise MindCraftError("it is a Git LFS pointer")
        if not head:
            raise MindCraftError("the file is empty")
        read = self._npz if head.startswith(b"PK") else self._gif if head.startswith(b"GIF8") else self._movie
        frames, recorded = read()
        if not frames:
            raise MindCraftError("it has no frames")
        return np.stack(frames), recorded

    def _npz(self) -> tuple[list[Picture], int]:
        with zipfile.ZipFile(self.file) as archive:
            if "data.npy" not in archive.namelist():
                raise MindCraftError("it has no array called 'data'")
            with archive.open("data.npy") as array:
                count = self._count_npy_frames(array)
                stride = stride_for(count, self.seconds)
                frames: list[Picture] = []
                # Reading to the end has the archive verify its checksum.
                for index in range(count):
                    data = array.read(math.prod(FRAME_SHAPE))
                    if len(data) < math.prod(FRAME_SHAPE):
                        raise MindCraftError("it is cut off")
                    if index % stride == 0 and len(frames) < self.seconds:
                        frames.append(np.frombuffer(data, np.uint8).reshape(FRAME_SHAPE)[..., ::-1])
        return frames, math.ceil(count / stride)

    def _count_npy_frames(self, array: IO[bytes]) -> int:
        """Counts the array's frames from its header alone, so that an array of pickles is never opened."""
        if np.lib.format.read_magic(array) != (1, 0):
            raise MindCraftError("its array is not in version 1.0 of NumPy's format")
        shape, column_major, dtype = np.lib.format.read_array_header_1_0(array)
        if len(shape) == 4:
            self.options.enforce(VIDEO_FRAMES, shape[0], self.label)
            self.options.enforce(FRAME_PIXELS, shape[1] * shape[2], self.label)
        if dtype != np.uint8 or shape[1:] != FRAME_SHAPE or column_major:
            raise MindCraftError(f"it holds {dtype} {shape}, not uint8 (n, 96, 96, 3) in C order")
        return shape[0]

    def _gif(self) -> tuple[list[Picture], int]:
        header = self.file.read(10)
        pixels = int.from_bytes(header[6:8], "little") * int.from_bytes(header[8:], "little")
        self.options.enforce(FRAME_PIXELS, pixels, self.label)
        count = self._scan_packets().frames
        if self.options.gif_delays and (timed := self._gif_by_delays()):
            return timed
        stride, milliseconds = stride_for(count, self.seconds), 0
        frames: list[Picture] = []
        for index, (image, delay) in enumerate(self._gif_images()):
            milliseconds += delay
            if index % stride == 0:
                self._repeat_until(frames, image, len(frames) + 1)
        if milliseconds and not _delays_agree(milliseconds, count, stride):
            self.warnings.append(
                f"{self.label}: read at {stride} frames a second, by the authors' rule, but its delays give "
                f"{1000 * count / milliseconds:.3g}. --gif-delays goes by the delays."
            )
        return frames, math.ceil(count / stride)

    def _gif_by_delays(self) -> tuple[list[Picture], int] | None:
        """Samples a GIF by its delays. Returns None if it states none."""
        frames: list[Picture] = []
        milliseconds = 0
        for image, delay in self._gif_images():
            milliseconds += delay
            self._repeat_until(frames, image, math.ceil(milliseconds / 1000))
        return (frames, math.ceil(milliseconds / 1000)) if milliseconds else None

    def _gif_images(self) -> Iterator[tuple[Any, int]]:
        """Yields each image with its delay in milliseconds. Unlike FFmpeg, Pillow notices a cut-off one."""
        from PIL import GifImagePlugin, Image, ImageSequence

        self.file.seek(0)
        with python_warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            for index, image in enumerate(ImageSequence.Iterator(GifImagePlugin.GifImageFile(self.file))):
                self.options.enforce(FRAME_PIXELS, image.width * image.height, self.label)
                self.options.enforce(VIDEO_FRAMES, index + 1, self.label)
                image.load()
                yield image, image.info.get("duration", 0)

    def _movie(self) -> tuple[list[Picture], int]:
        """Samples a movie by its timestamps, so that step `i` is the picture on screen at second `i`."""
        packets = self._scan_packets()
        frames: list[Picture] = []
        with self._open_container() as (container, stream):
            # An AVI has no times of display, and FFmpeg's guesses are shuffled by B-frames.
            slots = iter(packets.decoding_times if container.format.name == "avi" else ())
            start, elapsed, previous = None, 0.0, None
            for index, picture in enumerate(container.decode(stream)):
                self.options.enforce(FRAME_PIXELS, picture.width * picture.height, self.label)
                time = next(slots, index / stream.guessed_rate if picture.time is None else picture.time)
                start = time if start is None else start
                elapsed = round(time - start, 3)
                self._repeat_until(frames, previous, math.ceil(elapsed))
                previous = picture
            self._repeat_until(frames, previous, math.floor(elapsed) + 1)
        if frames and packets.is_cut_off:
            self.warnings.append(
                f"{self.label}: is cut off at {packets.end:.1f} s of {packets.stated_end:.1f} s. "
                "What is there is used."
            )
        return frames, math.floor(elapsed) + 1

    def _repeat_until(self, frames: list[Picture], picture: Any, steps: int) -> None:
        """Repeats `picture` until `frames` holds `steps`, or the whole game."""
        if (missing := min(steps, self.seconds) - len(frames)) > 0 and picture is not None:
            frames += [to_frame(_upright_pixels(picture), self.crop)] * missing

    def _scan_packets(self) -> _Packets:
        """Scans the file's packets without decoding them, and stops at the limit on frames."""
        count, times, end = 0, [], 0.0
        with self._open_container() as (container, stream):
            for packet in container.demux():
                if not packet.size:
                    continue
                if packet.stream is stream:
                    count += 1
                    self.options.enforce(VIDEO_FRAMES, count, self.label)
                    if packet.dts is not None:
                        times.append(float(packet.dts * packet.time_base))
                if (time := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = max(end, float((time + (packet.duration or 0)) * packet.time_base))
            stated_end = (container.duration or 0) / 1e6
            if container.format.name == "avi":  # FFmpeg shortens its duration to fit the file's size.
                stated_end = float(stream.frames * stream.time_base)
        return _Packets(count, times, end, stated_end)

    @contextmanager
    def _open_container(self) -> Iterator[tuple[Any, Any]]:
        import av

        self.file.seek(0)
        # PyAV before 19 fails on metadata that is not UTF-8 unless told otherwise; 19 drops the option.
        lenient: dict[str, Any] = (
            {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
        )
        with av.open(self.file, "r", container_options=_CONTAINERS, **lenient) as container:
            if not container.streams.video:
                raise MindCraftError("it has no video stream")
            stream = container.streams.video[0]
            codec = stream.codec_context
            self.options.enforce(FRAME_PIXELS, codec.width * codec.height, self.label)
            yield container, stream


def _upright_pixels(picture: Any) -> Picture:
    """Returns the RGB pixels of a Pillow image or an FFmpeg frame, undoing a phone's rotation."""
    if hasattr(picture, "convert"):
        return np.asarray(picture.convert("RGB"))
    return np.rot90(picture.to_ndarray(format="rgb24"), round(picture.rotation / 90))


def _delays_agree(milliseconds: int, count: int, stride: int) -> bool:
    """Tells whether a GIF's delays fit the stride to within a second. Writers round each delay to 10 ms."""
    exact = 100 / stride
    shortest, longest = math.floor(exact), max(round(exact), exact)
    return 10 * count * shortest - 1000 < milliseconds < 10 * count * longest + 1000
