"""What cannot fit gets a message, and what runs out of memory is tried again with less."""

from collections import Counter
from dataclasses import replace
from unittest import mock

import jax
import numpy as np
import pytest
from jax.sharding import NamedSharding, PartitionSpec

from mindcraft_jax import Utterance, train
from mindcraft_jax.data.feed import DeviceCache, Feed, bytes_of
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.evaluation.trained import TrainedModel
from mindcraft_jax.experiments.estimation.assumed_games import assumed_game, assumed_games
from mindcraft_jax.kernel_options import KERNEL_OPTIONS
from mindcraft_jax.training.devices import OutOfMemory, make_mesh
from mindcraft_jax.training.inference import predict_views
from mindcraft_jax.training.programs import Program, Programs
from mindcraft_jax.training.train import train_step
from tests.small import SmallText, encoder_for, random_game, small_config
from tests.training.runs import assert_identical, at_step, train_words

EXHAUSTED = RuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 1 bytes.")


@pytest.mark.parametrize("setting", ["width=1000000000", "batch_size=10000000000"])
def test_what_cannot_fit_is_refused_before_anything_is_compiled(mindcraft, small_data, tmp_path, setting):
    with mock.patch.object(Program, "lower", side_effect=AssertionError):
        result = mindcraft(*train_words(small_data, tmp_path, setting))
    assert (result.code, "on a device, which has" in result.err) == (2, True)
    assert not list(tmp_path.iterdir())


def test_a_flood_of_chat_adds_no_steps_and_pads_no_other_view():
    lines = tuple(Utterance(at * 220 // 14_000, 1, "hi") for at in range(14_000))
    games = [replace(random_game(0, 230, video=True), utterances=lines), random_game(1, 230, video=True)]
    encoder, views = encoder_for(small_config(inputs="D+V"), games, training=True)
    feed = Feed(views, encoder)
    assert [(size.steps, size.utterances) for size in feed.sizes[::2]] == [(256, 16_384), (256, 32)]
    assert bytes_of(feed.shapes(feed.sizes[0], 1)) < 10e6


def test_on_a_gpu_all_views_share_one_size_but_for_a_far_longer_one():
    games = [*assumed_games()[0], assumed_game(99, 5000)]
    encoder, views = encoder_for(small_config(protocol="paper"), games, training=True)
    assert Counter(size.steps for size in Feed(views, encoder, platform="gpu").sizes) == {1792: 120, 5120: 2}
    assert len(set(Feed(views[:120], encoder, platform="gpu").sizes)) == 1


def test_with_one_length_the_padding_of_frames_is_neither_cached_nor_lost():
    encoder, views = encoder_for(small_config(inputs="V"), [random_game(0, video=True)], training=True)
    device = jax.devices()[0]
    with mock.patch.dict(KERNEL_OPTIONS, cpu=KERNEL_OPTIONS["gpu"]):
        feed = Feed(views, encoder, DeviceCache())
        cached = feed.device_cache.get(encoder, views[0], feed.sizes[0], device)
        batch = feed.batch(np.array([0]), NamedSharding(make_mesh(1, [device]), PartitionSpec()))
    assert (cached.batch.frames.shape[1], feed.sizes[0].steps) == (256, 512)
    jax.tree.map(np.testing.assert_array_equal, batch, encoder.encode(views[0], feed.sizes[0]))


def test_runs_of_status_and_of_knowledge_are_one_program():
    def program(task):
        config = small_config(task=task)
        encoder, views = encoder_for(config, [random_game(0)], training=True)
        feed, programs = Feed(views, encoder), Programs(config, SmallText.width, make_mesh(1, jax.devices()))
        example = feed.shapes(feed.sizes[0], 1)
        return programs.jit(train_step).lower(example).as_text(), programs.predict.lower(
            example.batch
        ).as_text()

    assert program("status") == program("knowledge")


@pytest.mark.parametrize(("platform", "lengths", "most"), [("tpu", 8, 1.25), ("cpu", 6, 1.3)])
def test_games_of_the_papers_lengths_are_little_padded(platform, lengths, most):
    encoder, views = encoder_for(small_config(protocol="paper"), assumed_games()[0], training=True)
    padded = [size.steps for size in Feed(views, encoder, platform=platform).sizes]
    assert len(set(padded)) <= lengths
    assert 1 <= sum(padded) / sum(map(encoder.steps, views)) <= most


def test_training_goes_on_without_resident_views_and_ends_the_same(small_data, small_run, tmp_path):
    with at_step(20, mock.Mock(side_effect=EXHAUSTED)):
        train(small_config(), small_data, tmp_path)
    assert_identical(tmp_path, small_run)


def test_running_out_again_is_a_message(small_data, tmp_path):
    with (
        mock.patch.object(Program, "__call__", side_effect=EXHAUSTED),
        pytest.raises(OutOfMemory, match="Lower"),
    ):
        train(small_config(), small_data, tmp_path)


def test_prediction_halves_its_batch_until_it_fits(small_data, small_run):
    data, model, asked = PreparedData(small_data), TrainedModel(small_run), []
    feed = data.feed(model.config, data.dataset.games("train"))
    programs = Programs(model.config, SmallText.width, make_mesh(1, jax.devices()))
    programs.max_prediction_views, prepare = 16, Program.prepare

    def crowded(program, batches):
        batches = list(batches)
        asked.append(len(batches[0].step_mask))
        if asked[-1] > 1:
            raise EXHAUSTED
        prepare(program, batches)

    with mock.patch.object(Program, "prepare", crowded):
        assert predict_views(programs, model.weights, feed) == model.predict(feed)
    assert asked[:5] == [16, 8, 4, 2, 1]
