import io
import json
import re
import shutil
import tracemalloc
import zipfile
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from mindcraft_jax.game.formats.video import stride_for
from mindcraft_jax.game.formats.writing import write_release_game
from mindcraft_jax.game.frames import to_frame
from tests.game.folders import LFS_POINTER, clean_game, read_one, read_with_warning, refusal
from tests.game.videos import numbered, save_gif, save_movie, save_npz

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")

SECONDS = 4
RECORDINGS = Path(__file__).parents[1] / "data" / "recordings"


def short_game(root, collection="main_logs"):
    path = root / collection / "game"
    write_release_game(replace(clean_game(), seconds=SECONDS, reports=()), path)
    return path


@pytest.fixture
def game(tmp_path):
    return short_game(tmp_path)


def numbers(game, camera="player1"):
    return game.videos[camera].load()[:, 0, 0, 0].tolist()


def npz_claiming(shape, path, frames=0):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:  # noqa: SIM117
        with archive.open("data.npy", "w", force_zip64=True) as array:
            header = {"descr": "|u1", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(array, header)
            for _ in range(frames):
                array.write(bytes(96 * 96 * 3))


@pytest.mark.parametrize(
    ("rate", "stride"), [(0, 6), (9, 6), (10, 12), (19, 12), (20, 30), (44, 30), (45, 60)]
)
def test_the_stride_follows_the_authors_thresholds(rate, stride):
    assert stride_for(100 * rate + 99, 100) == stride


@pytest.mark.parametrize("rate", [6, 12, 30, 60])
@pytest.mark.parametrize(("suffix", "save"), [("gif", save_gif), ("npz", save_npz)])
def test_one_rgb_frame_a_second_is_kept(game, rate, suffix, save):
    save(numbered(rate * SECONDS + 2), game / f"play1.{suffix}")
    assert numbers(read_one(game, strict=True)) == [0, rate, 2 * rate, 3 * rate]


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mkv", "mov", "flv"])
@pytest.mark.parametrize(
    ("rate", "kept"),
    [(6, [0, 6, 12, 18]), (25, [0, 25, 50, 75]), (Fraction(1, 2), [0, 0, 1, 1]), (1, [0, 1, 2, 3])],
)
def test_a_movie_is_sampled_by_its_own_clock(game, suffix, rate, kept):
    save_movie(numbered(kept[-1] + 2, 32, 48), game / f"play2.{suffix}", rate)
    assert numbers(read_one(game, strict=True), "player2") == kept


def test_a_short_video_has_fewer_steps(game):
    save_gif(numbered(13), game / "play1.gif")
    assert numbers(read_one(game, strict=True)) == [0, 6, 12]


def test_a_video_far_from_the_games_length_gives_a_warning(game):
    save_npz(numbered(SECONDS), game / "play1.npz")
    assert numbers(read_with_warning(game, "play1.npz", "reads as 1 s", "lasts 4 s")) == [0]


@pytest.mark.parametrize(("collection", "top"), [("main_logs", 95), ("saved_logs", 135), ("elsewhere", 135)])
def test_the_third_person_crop_depends_on_the_collection(tmp_path, collection, top):
    game = short_game(tmp_path, collection)
    pictures = np.full((13, 420, 595, 3), 255, np.uint8)
    pictures[:, top : top + 285, 250:346] = numbered(13, 285)
    save_gif(pictures, game / "third.gif")
    np.testing.assert_array_equal(read_one(game).videos["third"].load(), numbered(13)[::6])


def test_resizing_samples_pixel_centres_without_anti_aliasing():
    picture = np.random.default_rng(0).integers(0, 256, (288, 192, 3), np.uint8)
    middle_rows = picture[1::3].astype(float)
    expected = (middle_rows[:, ::2] + middle_rows[:, 1::2]) / 2
    np.testing.assert_allclose(to_frame(picture), expected, rtol=0, atol=0.5)


def test_the_cache_is_preferred_and_the_gif_stands_in_for_a_broken_one(game):
    save_gif(numbered(24), game / "play1.gif")
    save_npz(numbered(24) + 100, game / "play1.npz")
    assert numbers(read_one(game, strict=True)) == [100, 106, 112, 118]
    (game / "play1.npz").write_bytes(LFS_POINTER)
    assert numbers(read_with_warning(game, "play1.npz")) == [0, 6, 12, 18]


@pytest.mark.parametrize("suffix", ["gif", "npz", "mp4"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [(LFS_POINTER, "Git LFS pointer"), (b"", "empty"), (b"no video" * 99, "cannot be decoded")],
)
def test_a_file_that_is_no_video_counts_as_missing(game, suffix, content, cause):
    (game / f"play1.{suffix}").write_bytes(content)
    assert read_with_warning(game, f"play1.{suffix}", cause, "missing").videos == {}
    assert str(game.parent) not in read_one(game).warnings[0]


@pytest.mark.parametrize(("suffix", "save"), [("gif", save_gif), ("npz", save_npz)])
def test_a_video_that_is_cut_off_counts_as_missing(game, suffix, save):
    path = game / f"play1.{suffix}"
    save(np.random.default_rng(0).integers(0, 2, (24, 96, 96, 3), np.uint8) * 255, path)
    path.write_bytes(path.read_bytes()[:-500])
    assert read_with_warning(game, path.name, "missing").videos == {}


def test_a_playlist_named_as_a_movie_opens_no_other_file(game, monkeypatch):
    monkeypatch.chdir(game)
    save_movie(numbered(24), game / "other.mkv", 6)
    (game / "play1.mp4").write_text("ffconcat version 1.0\nfile other.mkv\n")
    assert read_with_warning(game, "play1.mp4", "missing").videos == {}


def test_a_pickle_is_never_loaded(game, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    np.savez(game / "play1.npz", data=np.array([Trap()]))
    assert read_with_warning(game, "play1.npz", "object").videos == {}
    assert not (tmp_path / "sprung").exists()


def test_too_many_frames_are_refused_from_the_header(game):
    npz_claiming((10**9, 96, 96, 3), game / "play1.npz")
    assert re.search(r"play1\.npz: .*250,000 frames", refusal(game))


def test_too_large_a_frame_is_refused_from_the_header(game):
    gif = io.BytesIO()
    save_gif(numbered(1), gif)
    (game / "play1.gif").write_bytes(b"GIF89a\xff\xff\xff\xff" + gif.getvalue()[10:])
    assert re.search(r"play1\.gif: .*16,777,216 pixels", refusal(game))


def peak_memory_of_reading(game, frames):
    npz_claiming((frames, 96, 96, 3), game / "play1.npz", frames)
    tracemalloc.start()
    try:
        assert read_one(game).videos["player1"].steps == SECONDS
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_cache_is_streamed(game):
    assert peak_memory_of_reading(game, 2000) < 4 * 2**20


@pytest.mark.slow
def test_the_default_limits_admit_100_000_frames(game):
    assert peak_memory_of_reading(game, 100_000) < 4 * 2**20


def in_a_transcript(video, tmp_path, seconds=SECONDS):
    entry = {
        "game": "g",
        "seconds": seconds,
        "utterances": [],
        "reports": [],
        "videos": {"player1": str(video)},
    }
    (tmp_path / "game.jsonl").write_text(json.dumps(entry))
    return tmp_path / "game.jsonl"


@pytest.mark.parametrize(
    ("count", "delays", "kept"),
    [(80, 50, [0, 20, 40, 60]), (4, [2500, 500, 100, 900], [0, 0, 0, 2]), (24, 0, [0, 6, 12, 18])],
    ids=["20 a second", "merged frames", "no delays"],
)
def test_a_transcripts_gif_goes_by_its_delays(tmp_path, count, delays, kept):
    save_gif(numbered(count), tmp_path / "a.gif", duration=delays)
    assert numbers(read_one(in_a_transcript("a.gif", tmp_path), strict=True)) == kept


def test_the_release_layout_keeps_the_stride_and_offers_the_delays(game, mindcraft):
    save_gif(numbered(80), game / "play1.gif", duration=50)
    assert numbers(read_with_warning(game, "at 30 frames", "give 20", "--gif-delays")) == [0, 30, 60]
    assert numbers(read_one(game, gif_delays=True, strict=True)) == [0, 20, 40, 60]
    assert "video for 4 steps" in mindcraft("inspect", game, "--gif-delays", "--strict").out


@pytest.mark.parametrize(("rate", "delay"), [(6, 160), (6, 170), (12, 80), (30, 30), (60, 10), (60, 20)])
def test_delays_that_are_only_rounded_give_no_warning(game, rate, delay):
    save_gif(numbered(rate * SECONDS, 4, 4), game / "play1.gif", duration=delay)
    assert numbers(read_one(game, strict=True)) == [0, rate, 2 * rate, 3 * rate]


def test_a_webm_is_read(game):
    save_movie(np.repeat(numbered(SECONDS) * 60, 5, axis=0), game / "play1.webm", 5)
    assert numbers(read_one(game, strict=True)) == pytest.approx([0, 60, 120, 180], abs=5)


def test_a_rotated_movie_is_turned_upright(tmp_path):
    game = read_one(in_a_transcript(RECORDINGS / "rotated.mp4", tmp_path, 20), strict=True)
    red, green, _ = game.videos["player1"].load()[0].transpose(2, 0, 1)
    rows, columns = np.nonzero((red > 200) & (green < 60))
    assert rows.max() < 48 and columns.max() < 48


def test_b_frames_in_an_avi_shift_nothing(tmp_path):
    """Each second's first frame is black."""
    frames = (
        read_one(in_a_transcript(RECORDINGS / "b30.avi", tmp_path, 5), strict=True).videos["player1"].load()
    )
    assert len(frames) == 5 and frames.max() < 4


@pytest.mark.parametrize(("suffix", "words"), [("mkv", "cut off at"), ("avi", "missing"), ("flv", "missing")])
def test_a_movie_that_is_cut_off_gives_a_warning(game, suffix, words):
    path = game / f"play1.{suffix}"
    save_movie(np.random.default_rng(0).integers(0, 256, (24, 32, 32, 3), np.uint8), path, 6)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    read_with_warning(game, path.name, words)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("name", "cause"), [("play1.wmv", "ends in one of"), ("play1_b.mp4", "another video")]
)
def test_a_cameras_file_is_never_passed_over_in_silence(game, tmp_path, name, cause, zipped):
    save_npz(numbered(24), game / "play1.npz")
    (game / name).write_bytes(b"a recording")
    path = shutil.make_archive(tmp_path / "games", "zip", game) if zipped else game
    assert numbers(read_with_warning(path, name, cause)) == [0, 6, 12, 18]
