"""How each person's part ends, in a study with no sockets and a clock that the test moves."""

import asyncio
import csv
import io
import os
import random
from collections import Counter
from contextlib import suppress

import pytest

from mindcraft_jax import MindCraftError, simulate
from mindcraft_jax.lab.play import export, machine
from mindcraft_jax.lab.play.events import Moved
from mindcraft_jax.lab.play.live_study import LiveStudy
from mindcraft_jax.lab.play.messages import Refused
from mindcraft_jax.lab.play.people import Ending
from mindcraft_jax.lab.play.people_table import payments_csv, people_csv
from mindcraft_jax.lab.play.recruiters import Visit
from mindcraft_jax.lab.play.screens import volunteer_screen
from mindcraft_jax.lab.play.study import open_study
from mindcraft_jax.lab.teams.record import TeamRecord
from mindcraft_jax.sim import GaveUp, Player
from tests.lab.sim.solving import solution
from tests.lab.sim.test_simulate import contents
from tests.lab.teams.pages import SMALL, Page

WAIT = 600
CODES = {"completion": "ALL", "released_completion": "SOME"}
MACHINE = f"{__name__}:Unreliable"


class Unreliable(Player):
    error, bad_replies = None, 0

    def act(self, seen):
        if self.error:
            raise self.error

    def counts(self):
        return {"requests": 2, "bad_replies": self.bad_replies}


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    """Flushing and drawing videos would take most of the time, and have tests of their own."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(export, "needs_export", lambda _: False)
    monkeypatch.setattr(machine, "RETRY_SECONDS", 0)
    monkeypatch.setattr(Unreliable, "error", None)


class Scene:
    """Does to a study what pages and clocks would. People are given by their numbers."""

    def __init__(self, out, **settings):
        self.out, self.live = out, None
        self.restart(**{"seed": 0, "games": 2, "complexity": (2, 2)} | CODES | settings)

    def restart(self, **settings):
        """As after a kill: all that is not in the journals is lost."""
        for pair in self.live.pairs.values() if self.live else ():
            if pair._machine_seat:
                pair._machine_seat.follow(None, False)
        with open_study(self.out, settings) as study:
            self.live = LiveStudy(study, "", is_open=True)
        self.people = self.live.roster.people

    async def wait(self, seconds=0):
        """Lets real time pass, and all follow from it that does. Game time stands still."""
        for step in (0, 0, seconds, 0, 0):
            await self.live.advance(step)
            await self.live.files.update()
            await self.tick(0)

    async def tick(self, seconds=1):
        for pair in list(self.live.pairs.values()):
            await pair.advance(seconds)
            worker = pair._machine_seat and pair._machine_seat._worker
            while worker and not (worker.caught_up or worker.error):
                await asyncio.sleep(0)

    async def arrive(self, practise=True, recruiter_id="id-{}"):
        number = len(self.people) + 1
        await self.live.join(Visit(str(number), recruiter_id and recruiter_id.format(number)))
        await self.open(number, practise)

    async def open(self, number, practise=True):
        person = self.people[number]
        await self.live.consent(person, Visit(str(number)))
        person.present = True
        if practise:
            await self.live.end_practice(person)
        await self.wait()

    async def leave(self, number, then_wait=0):
        self.people[number].present = False
        await self.wait(then_wait)

    async def ready(self, *numbers):
        for number in numbers:
            self.people[number].ready = self.live.stage(self.people[number]) == "lobby"
        await self.wait()

    async def pair_up(self, start=True):
        seats = self.live.study.settings.seats
        for _ in seats:
            await self.arrive()
        await self.ready(*(seats if start else ()))
        return self

    async def command(self, kind, number=1):
        pair = self.live.pairs[number]
        paused = bool(pair.pair.live) and not pair.pair.live.held
        await pair.handle_experimenter({"type": kind, "game": len(pair.pair.matches), "paused": paused})
        await self.wait()

    async def make_goal(self, number=1):
        pair = self.live.pairs[number]
        if pair.pair.live and not pair.pause and not pair.pair.live.world.finished:
            await pair.recorder.commit(*(Moved(*move) for move in solution(pair.pair.live.recording.deal)))

    async def finish_game(self, number=1):
        await self.make_goal(number)
        for _ in range(6):
            await self.tick()
        await self.wait()

    def screen(self, number):
        return volunteer_screen(self.live, self.people[number])

    def table(self, write=payments_csv):
        return {int(row["person"]): row for row in csv.DictReader(io.StringIO(write(self.live)))}

    def endings(self):
        return [(row["status"], row["completion"]) for row in self.table().values()]


@pytest.mark.parametrize("practise", [False, True])
async def test_someone_who_closes_the_tab_before_a_game_ends_with_a_reference(tmp_path, practise):
    scene = Scene(tmp_path)
    await scene.arrive(practise)
    await scene.leave(1, WAIT)
    assert scene.endings() == [("left", "")]
    assert scene.table()[1]["reference"] == scene.screen(1)["reference"] != ""


@pytest.mark.parametrize("returns", [False, True])
async def test_the_first_to_leave_is_the_dropout_even_after_a_restart(tmp_path, returns):
    scene = await Scene(tmp_path).pair_up()
    await scene.leave(2, 100)
    assert scene.screen(1)["countdown"] == {"seconds": WAIT - 100, "is_own": False}
    await scene.leave(1, 100)
    scene.restart()
    if returns:
        await scene.open(1)
    await scene.wait(WAIT)
    assert scene.endings() == [("partner left", "SOME"), ("left", "")]
    assert scene.live.pairs[1].pair.matches[0].outcome == "abandoned"


@pytest.mark.parametrize("restart", [False, True])
async def test_whoever_never_gets_ready_is_at_fault_though_the_partner_gives_up(tmp_path, restart):
    scene = await Scene(tmp_path).pair_up(start=False)
    await scene.ready(2)
    await scene.wait(100)
    assert scene.screen(1)["countdown"] == {"seconds": WAIT - 100, "is_own": True}
    await scene.leave(2)
    if restart:
        scene.restart()
        await scene.open(1)
    await scene.wait(WAIT)
    assert scene.endings() == [("timed out", ""), ("partner left", "SOME")]


async def test_someone_who_leaves_the_moment_they_are_paired_is_the_dropout(tmp_path):
    scene = Scene(tmp_path)
    await scene.arrive()
    await scene.live.join(Visit("2", "id-2"))
    scene.people[2].present = True
    await scene.live.end_practice(scene.people[2])
    await scene.live.advance(0)
    await scene.leave(2)
    await scene.ready(1)
    await scene.wait(WAIT)
    assert scene.endings() == [("partner left", "SOME"), ("left", "")]


async def test_someone_who_returns_in_time_starts_with_a_clean_slate(tmp_path):
    scene = Scene(tmp_path)
    await scene.arrive()
    await scene.leave(1, WAIT - 2)
    await scene.arrive()
    scene.people[1].present = True
    await scene.wait(WAIT - 2)
    await scene.ready(1, 2)
    await scene.leave(1, WAIT - 2)
    await scene.open(1)
    await scene.leave(2, WAIT)
    assert scene.endings() == [("partner left", "SOME"), ("left", "")]


@pytest.mark.parametrize("cause", ["hold", "abandon", "restart"])
async def test_those_who_leave_after_an_interruption_both_get_the_released_code(tmp_path, cause):
    scene = await Scene(tmp_path).pair_up()
    if cause == "restart":
        scene.restart()
    else:
        await scene.command(cause)
    await scene.leave(1, 5)
    await scene.leave(2, WAIT - 5)
    assert scene.endings() == [("interrupted", "SOME")] * 2


async def test_a_replacement_who_walks_away_is_not_excused_by_the_game_before_them(tmp_path):
    scene = await Scene(tmp_path).pair_up()
    await scene.live.replace(scene.people[2])
    await scene.wait(100)
    assert scene.screen(3)["countdown"] == {"seconds": WAIT - 100, "is_own": True}
    await scene.ready(1)
    await scene.open(3)
    await scene.leave(3, WAIT)
    assert scene.endings() == [("partner left", "SOME"), ("replaced", "SOME"), ("left", "")]


async def test_an_ending_outlasts_other_options(tmp_path):
    scene = Scene(tmp_path, games=1)
    await scene.live.add_pair(1)
    for number in (1, 2):
        await scene.open(number)
    await scene.ready(1, 2)
    await scene.finish_game()
    scene.restart(games=3, completion="OTHER")
    for number in (1, 2):
        await scene.open(number)
    await scene.ready(1, 2)
    assert scene.endings() == [("finished", "ALL")] * 2 and not scene.live.pairs[1].pair.live
    assert scene.screen(1)["games"] == 1


async def test_an_address_carries_the_persons_own_id_or_is_not_shown(tmp_path):
    scene = Scene(tmp_path, games=1, completion="https://sona.example/?survey_code={id}")
    await scene.arrive(recruiter_id="12&3")
    await scene.arrive(recruiter_id=None)
    await scene.ready(1, 2)
    await scene.finish_game()
    assert scene.endings() == [("finished", "https://sona.example/?survey_code=12%263"), ("finished", "")]
    assert scene.screen(2)["reference"]
    scene.live.study.recruiter_journal().path.unlink()
    scene.restart()
    assert scene.endings() == [("finished", "")] * 2


async def test_a_new_link_that_comes_too_late_gives_no_code(tmp_path):
    scene = await Scene(tmp_path).pair_up()
    await scene.live.replace(scene.people[2])
    await scene.ready()
    await scene.ready(1)
    await scene.wait(WAIT)
    await scene.open(3)
    assert scene.endings() == [("no partner", "SOME"), ("replaced", "SOME")]
    assert scene.table(people_csv)[3]["status"] == "unused" and not scene.people[3].consents


async def test_after_the_last_goal_nobody_loses_their_finish(tmp_path):
    scene = await Scene(tmp_path, games=1).pair_up()
    await scene.make_goal()
    for change in (scene.live.replace(scene.people[2]), scene.live.release([scene.people[2]])):
        with pytest.raises(Refused):
            await change
    await scene.live.withdraw(scene.people[2])
    await scene.wait()
    assert scene.endings() == [("finished", "ALL"), ("withdrawn", "ALL")]
    assert scene.screen(1)["last"]["outcome"] == "finished" and scene.table()[2]["recruiter_id"] == "id-2"


@pytest.mark.parametrize(("numbers", "second"), [([1], "partner left"), ([1, 2], "released")])
async def test_the_experimenter_releases_a_person_or_a_pair(tmp_path, numbers, second):
    scene = await Scene(tmp_path).pair_up()
    await scene.live.release([scene.people[number] for number in numbers])
    await scene.wait()
    assert scene.endings() == [("released", "SOME"), (second, "SOME")]


@pytest.mark.parametrize(
    ("fault", "leaves"),
    [
        ({"error": GaveUp("no more")}, False),
        ({"error": OSError()}, False),
        ({"error": OSError()}, True),
        ({"bad_replies": 2}, True),
    ],
)
async def test_a_machine_that_fails_or_talks_nonsense_is_not_the_volunteers_fault(
    tmp_path, monkeypatch, fault, leaves
):
    for name, value in fault.items():
        monkeypatch.setattr(Unreliable, name, value)
    scene = await Scene(tmp_path, partner=MACHINE).pair_up()
    await scene.tick()
    await scene.wait()
    await (scene.leave(1, WAIT) if leaves else scene.wait(WAIT))
    assert scene.endings() == [("partner failed", "SOME")] and len(scene.live.pairs[1].pair.matches) == 1


async def test_someone_who_leaves_the_moment_their_machine_fails_is_excused(tmp_path):
    scene = await Scene(tmp_path, partner=MACHINE).pair_up()
    Unreliable.error = OSError()
    for _ in range(3):
        await scene.tick()
    await scene.leave(1, WAIT)
    assert scene.endings() == [("partner failed", "SOME")]


@pytest.mark.parametrize(
    ("error", "end", "recorded"),
    [
        (OSError(), "leave", "missing"),
        (OSError(), "wait", "missing"),
        (OSError(), "abandon", "missing"),
        (None, "leave", "abandoned"),
        (GaveUp("no more"), "wait", "gave up"),
    ],
)
async def test_a_game_in_which_the_machine_went_down_is_missing_and_not_lost(tmp_path, error, end, recorded):
    Unreliable.error = error
    scene = await Scene(tmp_path, partner=MACHINE).pair_up()
    await scene.tick()
    await scene.wait()
    if end == "abandon":
        await scene.command("abandon")
    else:
        await (scene.leave(1, WAIT) if end == "leave" else scene.wait(WAIT))
    scene.restart()
    await scene.wait()
    assert list(TeamRecord.load(tmp_path).endings.values()) == [recorded]


async def test_a_study_with_a_missing_game_is_ranked_only_if_the_user_counts_it_as_lost(tmp_path):
    Unreliable.error = OSError()
    scene = await Scene(study := tmp_path / "study", partner=MACHINE).pair_up()
    await scene.tick()
    await scene.wait(WAIT)
    export.export(scene.live.pairs[1].pair.matches[0], scene.live.study)
    simulate(scripts := tmp_path / "scripts", 1, **SMALL)
    page = Page(scripts, study)
    assert "not ranked" in page.verdict and page.row("teams-endings", Missing=1)["Abandoned"] == 0
    assert '"missing" to "abandoned"' in page.verdict

    (study / "team.json").write_text((study / "team.json").read_text().replace('"missing"', '"abandoned"'))
    assert Page(scripts, study).row("teams", Team="study")["Goal reached"] == 0


async def test_simulate_leaves_a_study_alone_that_has_no_game_yet(tmp_path):
    await Scene(tmp_path).wait()
    before = contents(tmp_path)
    with pytest.raises(MindCraftError, match="study"):
        simulate(tmp_path, 1, video=False)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("end", ["leave", "release"])
async def test_whoever_has_played_enough_after_the_games_were_lowered_has_finished(tmp_path, end):
    scene = await Scene(tmp_path).pair_up()
    await scene.finish_game()
    await scene.ready(1, 2)
    scene.restart(games=1)
    for number in (1, 2):
        await scene.open(number)
    assert (scene.screen(1)["finished"], scene.screen(1)["games"]) == (1, 2)
    assert not scene.live.can_replace(scene.people[2])
    await (scene.leave(2) if end == "leave" else scene.live.release([scene.people[2]]))
    await scene.wait(WAIT)
    assert scene.endings() == [("finished", "ALL")] * 2


async def test_nobody_is_blamed_for_not_getting_ready_beside_an_empty_seat(tmp_path):
    scene = await Scene(tmp_path).pair_up(start=False)
    await scene.wait(100)
    await scene.live.replace(scene.people[2])
    await scene.wait()
    assert "countdown" not in scene.screen(2)
    await scene.wait(WAIT)
    assert scene.endings() == [("no partner", "SOME"), ("replaced", "SOME")]


@pytest.mark.parametrize(
    ("leaves", "endings"), [(True, ["partner left", "left"]), (False, ["timed out"] * 2)]
)
async def test_if_neither_gets_ready_one_who_stays_is_excused_by_one_who_goes(tmp_path, leaves, endings):
    scene = await Scene(tmp_path).pair_up(start=False)
    await (scene.leave(2, WAIT) if leaves else scene.wait(WAIT))
    assert [status for status, _ in scene.endings()] == endings


async def test_an_id_that_comes_again_by_a_seats_link_is_pointed_out(tmp_path, caplog):
    scene = Scene(tmp_path)
    await scene.arrive()
    await scene.live.add_pair(1)
    await scene.live.consent(scene.people[2], Visit("2", "id-1"))
    assert "1 and 2 have the same id" in caplog.text and "id-1" not in caplog.text


async def act_at_random(scene, chance):
    live, has_machine = scene.live, scene.live.study.settings.has_machine
    active = [person for person in scene.people.values() if not person.ended]
    if len(active) < 3 and chance.random() < 0.5:
        return await scene.arrive(chance.random() < 0.8, chance.choice(["id-{}", "id-{}", None]))
    if not active:
        return await live.add_pair(len(live.pairs) + 1)
    person = chance.choice(active)
    weights = {"open": 4, "leave": 3, "ready": 8, "wait": 3, "restart": 1, "release": 0.3, "withdraw": 0.7}
    if person.pair:
        weights |= {"finish": 5, "goal": 2, "hold": 1, "abandon": 1, "replace": 1, "fail": 2 * has_machine}
    match chance.choices(list(weights), list(weights.values()))[0]:
        case "open":
            await scene.open(person.number)
        case "leave":
            await scene.leave(person.number)
        case "ready":
            await scene.ready(*(one.number for one in active if one.present and chance.random() < 0.9))
        case "wait":
            await scene.wait(chance.choice([10, 300, WAIT]))
        case "restart":
            code = chance.randrange(1000)
            scene.restart(
                games=chance.randint(1, 3),
                wait=chance.choice([5, 10]),
                completion=chance.choice([f"ALL{code}", f"https://sona.example/ALL{code}?id={{id}}"]),
                released_completion=f"SOME{code}",
            )
        case "release":
            await live.release([person])
        case "withdraw":
            await live.withdraw(
                chance.choice([one for one in scene.people.values() if one.consents] or active)
            )
        case "finish":
            await scene.finish_game(person.pair)
        case "goal":
            await scene.make_goal(person.pair)
        case "hold" | "abandon" as kind:
            await scene.command(kind, person.pair)
        case "replace":
            await live.replace(person)
        case "fail":
            Unreliable.error = chance.choice([None, OSError("down"), GaveUp("no more")])
            await scene.tick()


async def check_a_random_study(out, seed):
    """Returns the endings that came up."""
    chance, Unreliable.error = random.Random(seed), None
    scene = Scene(out, partner=MACHINE if seed % 3 == 0 else "person", games=1 + seed % 2, max_people=99)
    first_seen, ever_away = {}, set()

    def check():
        for number, row in scene.table().items():
            person, screen = scene.people[number], scene.screen(number)
            if not person.present:
                ever_away.add(number)
            shown = tuple(screen.get(name) or "" for name in ("ending", "completion", "reference"))
            assert shown == (row["ending"], row["completion"], row["reference"])
            if number in first_seen or screen["stage"] == "ended":
                assert first_seen.setdefault(number, (shown, row["ended_at"])) == (shown, row["ended_at"])
                assert (
                    screen["status"] == row["status"] == ("withdrawn" if person.withdrawn else row["ending"])
                )

    for _ in range(50):
        with suppress(Refused):
            await act_at_random(scene, chance)
        check()
    # Everyone goes home. Only a pair that was invited has no time limit, and so needs releasing.
    for person in scene.people.values():
        person.present = False
    for _ in range(6):
        await scene.tick()
    with suppress(Refused):
        await scene.live.release([person for person in scene.people.values() if not person.has_time_limit])
    await scene.wait(WAIT)
    scene.restart(completion="LAST")
    check()

    entries = scene.live.study.roster_journal().entries()
    ends = Counter(entry["person"] for entry in entries if entry["event"] == "Ended")
    assert ends == dict.fromkeys(scene.people, 1)
    assert first_seen.keys() == {number for number, person in scene.people.items() if person.consents}
    for number, ((ending, completion, reference), _) in first_seen.items():
        assert bool(completion) != bool(reference)
        if ending == "finished":
            assert "ALL" in completion or not scene.people[number].recruiter_id
            assert int(scene.table()[number]["games_finished"]) > 0
        else:
            assert reference if ending in ("left", "timed out") else completion.startswith("SOME")
        assert ending != "left" or number in ever_away
    return {person.ended.ending for person in scene.people.values()}


async def test_everyone_ends_once_with_the_code_that_they_saw(tmp_path):
    await check_a_random_study(tmp_path, seed=1)


@pytest.mark.slow
async def test_so_they_do_in_many_studies_that_reach_every_ending(tmp_path):
    endings = [await check_a_random_study(tmp_path / str(seed), seed) for seed in range(30)]
    assert set().union(*endings) == set(Ending)
