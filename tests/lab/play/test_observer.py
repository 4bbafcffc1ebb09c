import json

import aiohttp
import pytest

from mindcraft_jax import Belief, LiveObserver
from mindcraft_jax.lab.play.events import Said
from mindcraft_jax.lab.play.observer import Follower
from tests.lab.play.pairs import Rehearsal, open_tab
from tests.lab.play.processes import Server

pytestmark = pytest.mark.slow


async def test_the_experimenter_alone_is_shown_what_a_live_observer_believes(tmp_path, small_run):
    played = Rehearsal(tmp_path).tick(5).apply(Said(1, "making red wool", "a"))
    recording, plan = played.match.recording, played.match.world.plan
    follower = Follower(small_run, 2, recording)
    follower.beliefs(recording)
    played.tick(145).save()
    model, goal = LiveObserver(small_run, 2, plan.player2), plan.full[0].material
    model.hear(5, 1, "making red wool")
    model.record_popup(
        75, **{kind: recording.reports[0].belief(kind) for kind in ("status", "knowledge", "task")}
    )
    wanted = model.ask(149, status=Belief("self", goal), knowledge=Belief("self", goal), task=Belief("self"))
    task = wanted["task"]
    wanted = {kind: chances[goal if kind == "task" else "YES"] for kind, chances in wanted.items()}
    recording.truth.pop()
    assert {kind: chances[goal] for kind, chances in follower.beliefs(recording).items()} == pytest.approx(
        wanted
    )

    with Server(tmp_path, "--observer", small_run, second=1) as server:
        async with aiohttp.ClientSession() as session:
            one, two, experimenter = [await open_tab(session, link) for link in server.links.values()]
            await experimenter.send("watch", pair=1, game=None)
            shown = (await experimenter.until(lambda screen: screen.get("beliefs"), 300))["beliefs"]
            for tab in (one, two):
                await tab.send("ready")
                assert "beliefs" not in json.dumps(tab.received)
    assert {kind: chances[goal] for kind, chances in shown["players"][0].items()} == pytest.approx(
        wanted, abs=1e-5
    )
    assert shown["players"][0] != shown["players"][1]
    assert shown["players"][0]["task"] == pytest.approx(
        {node.material: task[node.material] for node in plan.full}, abs=1e-5
    )


def test_a_folder_that_is_no_run_is_refused_before_the_study_begins(tmp_path, mindcraft):
    outcome = mindcraft("play", tmp_path / "out", "--port", 0, "--observer", tmp_path)
    assert outcome.code == 2 and "--observer:" in outcome.err and not (tmp_path / "out").exists()
