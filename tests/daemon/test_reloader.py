"""The finer points of a reload, where a real broker would add nothing."""

import asyncio
import itertools
from functools import partial

import pytest

from elman import timings
from elman.cluster.errors import Unreachable
from elman.config.display import by_key
from elman.config.load import load_config
from elman.node.node import Node
from elman.topics.change.exempt import add_exemptions
from elman.workspace.workspace import Workspace
from tests.adjust.rigs import EXTEND, Site
from tests.rigs.waiting import eventually
from tests.rigs.witness import DAY, HOUR
from tests.stories.desk import desk_fixture  # noqa: F401
from tests.watch.rigs import evenly, fill

MAX = "[kafka]\nretention.ms_max={}d\n"
SECRET = "0123456789abcdef" * 2


class Running:
    """A node on a file that the test edits."""

    def __init__(self, desk, folder, text):
        self.path, self.state_dir = folder / "live.conf", folder / "a"
        self.path.write_text(text)
        self.after_reading = lambda: None
        self.node = Node(Workspace(desk.kafka, self._load(), principal="elman"), loader=self._load)

    def _load(self):
        config = load_config([self.path], environ={"ELMAN_ELMAN__STATE_DIR": str(self.state_dir)})
        self.after_reading()
        return config

    async def edit(self, text, *, asked=True):
        self.path.write_text(text)
        return await self.node.reloader.reload("alice" if asked else None, asked=asked)

    @property
    def max_days(self):
        return self.node.config.policy.default.bounds.max.ms / DAY


@pytest.fixture
def running(desk, tmp_path, monkeypatch):
    monkeypatch.setattr(timings, "FILES_AT_REST_S", 0)
    return partial(Running, desk, tmp_path)


async def test_a_file_that_keeps_changing_is_taken_only_once_it_rests(running):
    daemon, days = running(MAX.format(90)), itertools.count(8)
    daemon.after_reading = lambda: daemon.path.write_text(MAX.format(next(days)))

    outcome = await daemon.edit(MAX.format(7))
    assert (outcome.result, "keep changing" in outcome.problems[0], daemon.max_days) == ("refused", True, 90)

    daemon.after_reading = lambda: None
    assert await daemon.node.reloader.is_due()
    assert (await daemon.node.reload()).ok
    assert (daemon.max_days, await daemon.node.reloader.is_due()) == (next(days) - 1, False)


async def test_the_valid_first_half_of_a_file_is_never_in_force(running, desk):
    daemon = running(MAX.format(90))
    daemon.after_reading = lambda: daemon.path.write_text(MAX.format(60))
    await daemon.edit("[elman]\ninterval=5s\n")
    assert [line["after"] for line in desk.audit()] == [{"kafka.retention.ms_max": "60d"}]


@pytest.mark.parametrize("text", ["", "\n", "; to do\n", "[kafka]\n", "\0\0\0"])
async def test_a_file_that_has_lost_its_settings_does_not_bring_back_the_defaults(running, text):
    daemon = running(MAX.format(90))
    assert ((await daemon.edit(text)).result, daemon.max_days) == ("refused", 90)


async def test_the_swap_waits_for_the_sweep_that_is_under_way(running, desk):
    await desk.kafka.topic("events.acme.fw", 30 * DAY)
    daemon, measured = running(MAX.format(7)), asyncio.Event()
    desk.kafka.while_measuring = measured.wait
    sweep = asyncio.create_task(daemon.node.sweep_loop.run())
    await eventually(lambda: desk.kafka.calls["survey_groups"])

    edit = asyncio.create_task(daemon.edit(MAX.format(8)))
    assert not (await asyncio.wait([edit], timeout=0.2))[0]
    measured.set()
    await asyncio.gather(sweep, edit)
    assert [(line["action"], line["principal"]) for line in desk.audit()] == [
        ("correct", "elman"),
        ("reload", "alice"),
    ]


async def test_only_topics_that_the_edit_moves_are_counted(running, desk):
    for name, days in {"a": 5, "b": 6, "exempt": 6, "drifted": 30, "fits": 3}.items():
        await desk.kafka.topic(f"events.acme.{name}", days * DAY)
    await desk.kafka.topic("billing", DAY)
    await add_exemptions(desk.node("b"), ["*.exempt"], HOUR, "replay")
    daemon = running(MAX.format(7))

    outcome = await daemon.edit(MAX.format(4) + "[rule:money]\ntopics=billing\nmin=2d\noptimal=4d")
    assert outcome.moves == {3 * DAY: 2, 4 * DAY: 1}
    assert outcome.notes == ("The new policy moves 3 topics: 2 to 3d, 1 to 4d.",)


@pytest.mark.parametrize("text", ["segment.ms_max=1h", "[extend]\nenabled=yes", "[shrink]\nenabled=yes"])
async def test_the_count_says_that_it_leaves_out_adjusting(running, text):
    outcome = await running(MAX.format(7)).edit(MAX.format(8) + text)
    assert outcome.notes == (
        "The new policy moves no topic, apart from adjusting, which `elman plan` shows.",
    )


async def test_the_count_leaves_out_the_restores_of_an_edit_that_turns_adjusting_off(running, desk):
    await fill(desk.kafka, "events.acme.fw", evenly(100, 70 * HOUR), {})
    desk.kafka.commit_offsets("reader", "events.acme.fw", {0: 0})
    await Site(desk, EXTEND, "b").apply()
    outcome = await running(MAX.format(7) + EXTEND).edit(MAX.format(8))
    assert "apart from adjusting" in outcome.notes[0]


async def test_an_edit_takes_effect_while_kafka_is_down(running, desk):
    async def down():
        raise Unreachable("UNREACHABLE", "no broker answers")

    daemon, desk.kafka.list_topics = running(MAX.format(7)), down
    outcome = await daemon.edit(MAX.format(14))
    assert (outcome.moves, "could not be counted" in outcome.notes[0], daemon.max_days) == (None, True, 14)


async def test_an_edit_that_cannot_be_audited_waits_until_it_can(running):
    daemon = running(MAX.format(7))
    (daemon.state_dir / "audit.jsonl").mkdir(parents=True)
    assert "cannot be audited" in (await daemon.edit(MAX.format(14))).problems[0]
    assert daemon.max_days == 7
    (daemon.state_dir / "audit.jsonl").rmdir()
    assert await daemon.node.reloader.is_due()
    assert ((await daemon.node.reload()).result, daemon.max_days) == ("applied", 14)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("kafka.bootstrap_servers", "127.0.0.1:1"),
        ("elman.group", "other"),
        ("elman.cluster_id", "zp3Yq0kbQ1mW8n5cT7xR2A"),
        ("elman.node_id", "other"),
        ("admin.admin_address", "127.0.0.1:1"),
        ("admin.metrics_address", "127.0.0.1:1"),
    ],
)
async def test_a_key_that_needs_a_restart_is_named_and_the_others_take_effect(running, key, value):
    daemon = running("[guard]\nunread_age=1h")
    before = by_key(daemon.node.config)
    section, name = key.split(".")
    outcome = await daemon.edit(f"[guard]\nunread_age=2h\n[{section}]\n{name}={value}")
    assert outcome.needs_restart == (key,)
    assert by_key(daemon.node.config) == before | {"guard.unread_age": "2h"}


async def test_who_asks_after_an_edit_was_noticed_hears_once_what_it_did(running, desk):
    daemon = running(MAX.format(7))
    await daemon.edit(MAX.format(14), asked=False)

    first, second = await daemon.node.reload(), await daemon.node.reload()
    assert (first.result, first.changes) == ("applied", {"kafka.retention.ms_max": ("7d", "14d")})
    assert "has been in force since" in first.notes[-1]
    assert (second.result, len(desk.audit())) == ("unchanged", 1)


async def test_a_new_token_is_in_force_at_once_and_written_nowhere(running, desk, tmp_path):
    (tmp_path / "token").write_text(SECRET)
    daemon = running("[token:ci]\nrole=write\nfile=token")
    await daemon.node.reload()
    (tmp_path / "token").write_text(SECRET[::-1])
    assert await daemon.node.reloader.is_due()

    outcome = await daemon.node.reload()
    assert daemon.node.config.admin.tokens[0].secret == SECRET[::-1]
    assert [line["after"] for line in desk.audit()] == [{"token:ci.file": "<changed>"}]
    assert SECRET[:8] not in f"{outcome}{desk.audit()}"


async def test_an_edit_that_drops_remote_access_with_its_tokens_shuts_it_at_once(running, tmp_path):
    (tmp_path / "token").write_text(SECRET)
    daemon = running(
        "[admin]\nadmin_address=192.0.2.1:8950\nadmin_remote=yes\n[token:ci]\nrole=write\nfile=token"
    )
    outcome = await daemon.edit(MAX.format(7))
    admin = daemon.node.config.admin
    assert (outcome.needs_restart, admin.tokens, admin.admin_remote) == (("admin.admin_address",), (), False)
