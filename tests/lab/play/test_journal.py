import pytest

from mindcraft_jax import MindCraftError
from mindcraft_jax.lab.play.events import Held, Said
from mindcraft_jax.lab.play.journal import Journal
from tests.lab.play.pairs import Rehearsal

EVENTS = [Said(1, "é\n\u2028", "key"), Held(True)]


def opened(path):
    journal, events = Journal(path, (Said, Held)), []
    journal.replay(events.append)
    return journal, events


@pytest.fixture
def path(tmp_path):
    journal, _ = opened(tmp_path / "journal")
    for event in EVENTS:
        journal.append(event)
    return journal.path


def test_a_journal_cut_anywhere_keeps_its_whole_lines_and_carries_on(path):
    whole = path.read_bytes()
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        journal, events = opened(path)
        assert events == EVENTS[: max(whole[:size].count(b"\n") - 1, 0)]
        journal.append(Held(False))
        assert opened(path)[1] == [*events, Held(False)]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b'"key"}', b'"key"', "line 2: .* damaged"),
        (b'"Held"', b'"Sang"', "line 3: .* damaged"),
        (b'"player"', b'"plaier"', "line 2: .* damaged"),
        (b'version": 3', b'version": 4', "version"),
    ],
)
def test_a_damaged_or_newer_journal_is_named_and_left_alone(path, old, new, words):
    path.write_bytes(damaged := path.read_bytes().replace(old, new))
    with pytest.raises(MindCraftError, match=words):
        opened(path)
    assert path.read_bytes() == damaged


def test_every_kind_of_event_comes_back_as_it_was(tmp_path):
    played, events = Rehearsal(tmp_path, partner="scripted").tick(80).save(), []
    played.study.pair_journal(1).replay(events.append)
    assert events == played.events


def test_only_its_owner_can_read_a_journal(path):
    assert path.stat().st_mode & 0o077 == 0
