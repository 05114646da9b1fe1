"""Each row of the table of adjustments, through whole sweeps of an in-memory cluster."""

import time

import pytest

from elman.cluster.errors import KafkaError
from elman.cluster.model import ConfigValue, GroupSurvey, NewTopic
from elman.policy.retention import Retention
from elman.sweep.adjust.requests import look_ahead
from elman.sweep.request import Permit
from elman.topics.change.configs.preview import preview_configs
from elman.topics.change.exempt import add_exemptions
from elman.topics.change.revert import revert
from elman.topics.errors import Conflict
from elman.topics.file.reconcile import apply_topics, preview_topics
from tests.adjust.rigs import MIB, Site
from tests.rigs.witness import DAY, HOUR, MINUTE
from tests.stories.desk import Desk
from tests.watch.rigs import evenly, fill

BOTH = "[extend]\nenabled=yes\n[shrink]\nenabled=yes\n"
BIG, SMALL, BEHIND = "received.big.fw", "received.small.fw", "received.behind.fw"
DISK = 10 * MIB


class Clock:
    """Moves elman's wall clock ahead of the real one."""

    def __init__(self, monkeypatch):
        self.ahead_ms, real = 0, time.time
        monkeypatch.setattr(time, "time", lambda: real() + self.ahead_ms / 1000)


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
def site(tmp_path):
    desk = Desk(tmp_path)
    desk.kafka.set_disk(DISK)
    return Site(desk, BOTH)


async def lane(site, topic, share, *, read=1.0, config=None):
    """A 3-day topic with 70 hours of records that take this share of the disk."""
    config = {"segment.ms": HOUR, **(config or {})}
    await fill(site.admin, topic, evenly(100, 70 * HOUR), config, size=int(DISK * share / 100))
    read_up_to(site, topic, read)


def read_up_to(site, topic, share):
    site.admin.commit_offsets("reader", topic, {0: int(100 * share)})


async def bring_disk_to(site, share):
    site.admin.set_disk(DISK)
    ((log_dir,),) = (await site.admin.log_dirs()).values()
    site.admin.set_disk(DISK, other_bytes=int(share * DISK) - (DISK - log_dir.usable_bytes))


async def used(site):
    site.admin.expire()
    ((log_dir,),) = (await site.admin.log_dirs()).values()
    return 1 - log_dir.usable_bytes / DISK


def changed(report):
    return {topic: result.reason for topic, result in report.results.items() if result.state == "corrected"}


@pytest.fixture
async def shrunk(site):
    await lane(site, BIG, 0.4)
    await lane(site, SMALL, 0.2)
    await bring_disk_to(site, 0.87)
    assert changed(await site.apply()) == {BIG: "disk_pressure"}
    return await site.retention(BIG)


@pytest.fixture
async def extended(site):
    await lane(site, BEHIND, 0.1, read=0)
    assert changed(await site.apply()) == {BEHIND: "lagging_consumer"}


async def test_with_no_section_on_nothing_is_adjusted(site):
    site.text = ""
    await lane(site, BEHIND, 0.1, read=0)
    await lane(site, BIG, 0.4)
    await bring_disk_to(site, 0.99)
    assert changed(await site.apply()) == {}


@pytest.mark.parametrize(
    ("text", "read", "is_extended"),
    [("", 0.22, True), ("", 0.24, False), ("groups=read*", 0, True), ("groups=other", 0, False)],
)
async def test_an_extension_begins_at_three_quarters_for_the_groups_that_count(site, text, read, is_extended):
    site.text = f"[extend]\nenabled=yes\n{text}\n[watch]\nunread_at=50%"
    await lane(site, BEHIND, 0.1, read=read)
    await site.apply()
    assert await site.retention(BEHIND) == (7 if is_extended else 3) * DAY


async def test_an_extension_is_no_last_good_value_and_ends_only_once_the_guard_would_let_the_cut_pass(
    site, extended
):
    read_up_to(site, BEHIND, 0.99)  # The last record is 21 minutes old.
    result = (await site.apply(accept_loss=True)).results[BEHIND]
    assert (result.state, result.adjustment.baseline_ms.ms) == ("ok", 3 * DAY)
    read_up_to(site, BEHIND, 1)
    result = (await site.apply()).results[BEHIND]
    assert (result.reason, result.adjustment, await site.retention(BEHIND)) == ("restored", None, 3 * DAY)
    assert [line["action"] for line in site.audit()] == ["adjust", "adjust"]


async def test_turning_extend_off_restores_through_the_guard(site, extended):
    site.text = ""
    assert (await site.apply()).results[BEHIND].hold == "unread"
    assert changed(await site.apply(accept_loss=True)) == {BEHIND: "restored"}
    assert (await site.retention(BEHIND), (await site.plan()).results[BEHIND].adjustment) == (3 * DAY, None)


async def test_a_baseline_that_the_policy_no_longer_allows_is_cut_to_the_bound_only_with_consent(
    site, extended
):
    site.text += "[kafka]\nretention.ms_optimal=1d\nretention.ms_max=2d"
    read_up_to(site, BEHIND, 1)
    result = (await site.apply()).results[BEHIND]
    assert (result.hold, result.target.ms) == ("unconfirmed", 2 * DAY)


async def test_an_extension_gives_way_to_a_minimum_that_is_raised_above_it(site, extended):
    site.text += "[kafka]\nretention.ms_min=20d\nretention.ms_optimal=21d\nretention.ms_max=30d"
    result = (await site.apply()).results[BEHIND]
    assert (result.reason, result.adjustment, await site.retention(BEHIND)) == ("restored", None, 20 * DAY)
    assert result.notes[0].endswith("since the minimum is now 20d.")


async def test_a_cut_by_hand_under_a_raised_minimum_does_not_lose_the_baseline(site, shrunk):
    site.text += "[kafka]\nretention.ms_min=60h"
    await site.set_retention(BIG, HOUR)
    result = (await site.apply()).results[BIG]
    assert (shrunk < 60 * HOUR, result.adjustment, await site.retention(BIG)) == (True, None, 3 * DAY)
    assert result.notes[0] == "Goes back to its baseline, since the minimum is now 2d12h."


async def test_over_disk_limit_no_extension_begins_and_that_is_said(site):
    await lane(site, BEHIND, 0.1, read=0)
    await bring_disk_to(site, 0.91)
    report = await site.apply()
    assert (changed(report), report.stopped["lagging_consumer"]) == ({}, 1)
    assert any(warning.startswith("[extend] is stopped by broker 0") for warning in report.warnings)


async def test_a_frozen_extension_keeps_its_oldest_unread_record_and_thaws_only_well_under_the_limit(
    site, extended, clock
):
    clock.ahead_ms = DAY
    await bring_disk_to(site, 0.91)
    outlook = await look_ahead(site.workspace)
    for _ in ("the sweep that freezes it", "the next, before there is a new look"):
        report = await site.apply(outlook=outlook)
        assert (report.results[BEHIND].adjustment.frozen, report.stopped["lagging_consumer"]) == (True, 1)
    assert await site.retention(BEHIND) == 94 * HOUR  # The record is 93 hours and 39 minutes old.
    await bring_disk_to(site, 0.87)
    assert changed(await site.apply()) == {}
    await bring_disk_to(site, 0.8)
    assert (changed(await site.apply()), await site.retention(BEHIND)) == (
        {BEHIND: "lagging_consumer"},
        7 * DAY,
    )


async def test_whoever_takes_an_extension_back_is_not_overruled_until_the_group_has_caught_up(site, extended):
    await site.set_retention(BEHIND, 3 * DAY)
    assert changed(await site.apply()) == changed(await site.apply()) == {}
    read_up_to(site, BEHIND, 1)
    await site.apply()
    read_up_to(site, BEHIND, 0)
    assert changed(await site.apply()) == {BEHIND: "lagging_consumer"}
    assert [line["action"] for line in site.audit()] == ["adjust", "observed", "adjust"]


async def test_a_topic_that_is_made_again_has_no_adjustment(site, extended):
    site.admin.delete_topic(BEHIND)
    await lane(site, BEHIND, 0.1, config={"retention.ms": 7 * DAY})
    result = (await site.apply()).results[BEHIND]
    assert (result.state, result.adjustment, site.audit(action="observed")) == ("ok", None, [])


async def test_an_adjusted_topic_that_is_exempt_or_excluded_is_left_as_it_is(site, extended):
    read_up_to(site, BEHIND, 1)
    site.text = BOTH + f"[elman]\nexclude={BEHIND}"
    assert "no longer managed, so elman cannot restore them" in (await site.apply()).warnings[0]
    site.text = BOTH
    await add_exemptions(site.workspace, [BEHIND], HOUR, "a replay")
    result = (await site.apply()).results[BEHIND]
    assert (result.state, await site.retention(BEHIND)) == ("skipped", 7 * DAY)
    assert result.adjustment.ends.startswith("not before its exemption does")


async def test_a_topics_file_that_declares_the_baseline_leaves_the_extension_in_force(site, extended):
    for declared, kept in ((3 * DAY, 7 * DAY), (4 * DAY, 4 * DAY)):
        workspace, topic = site.workspace, NewTopic(BEHIND, config={"retention.ms": str(declared)})
        (item,) = (await apply_topics(workspace, await preview_topics(workspace, [topic]))).items
        assert (item.error, await site.retention(BEHIND)) == (None, kept)
    assert item.notes == (
        "This ends its extension for reader, so it does not return to 3d. "
        "What that group has not read then expires at 4d.",
    )


async def test_a_reset_says_that_it_ends_the_extension(site, extended):
    (item,) = (await preview_configs(site.workspace, [BEHIND], {"retention.ms": None})).preview.items
    assert item.notes[0].startswith("This ends its extension for reader")


async def test_another_groups_exclude_does_not_hold_the_restore(site, extended, clock):
    await Site(site.desk, "[elman]\ngroup=other\nexclude=received.*", "other").apply()
    clock.ahead_ms = DAY
    read_up_to(site, BEHIND, 1)
    assert changed(await site.apply()) == {BEHIND: "restored"}


async def test_the_end_of_an_adjustment_cannot_be_reverted(site, shrunk):
    site.text = ""
    await site.apply()
    with pytest.raises(Conflict, match="is the end of an adjustment"):
        await revert(site.workspace, [site.audit(reason="restored")[0]["id"]], HOUR, accept_loss=True)
    assert await site.retention(BIG) == 3 * DAY


async def test_an_unlimited_baseline_comes_back_once_a_month_of_it_fits(site, clock):
    site.text += "[kafka]\nretention.ms_max=unlimited"
    await lane(site, BIG, 0.4, config={"retention.ms": -1})
    await bring_disk_to(site, 0.87)
    assert "for the next 30d" in (await site.apply()).results[BIG].adjustment.ends
    clock.ahead_ms = 8 * MINUTE
    site.admin.set_disk(3 * DISK)
    assert changed(await site.apply()) == {}
    site.admin.set_disk(10 * DISK)
    assert (changed(await site.apply()), await site.retention(BIG)) == ({BIG: "restored"}, -1)


async def test_an_extension_says_which_other_group_it_waits_for_and_that_its_ceiling_was_lowered(
    site, extended
):
    read_up_to(site, BEHIND, 1)
    site.admin.commit_offsets("other", BEHIND, {0: 50})
    site.text = "[extend]\nenabled=yes\nmax=5d"
    waits, lowered = (await site.apply()).results[BEHIND].notes
    assert "the oldest record that other has not read" in waits
    assert (lowered.startswith("Its ceiling is now 5d"), await site.retention(BEHIND)) == (True, 7 * DAY)


async def test_a_shrunk_topic_that_is_exempt_is_warned_of(site, shrunk):
    await add_exemptions(site.workspace, ["received.*"], HOUR, "a replay")
    (warning,) = (await site.plan()).warnings
    assert "will not restore them, even for a consumer that stops" in warning
    assert f"{BIG} keeps {Retention(shrunk)} instead of 3d" in warning


async def test_without_a_leader_nothing_begins_but_a_shrunk_topic_still_gets_its_baseline_back(site, shrunk):
    await lane(site, BEHIND, 0.001, read=0)
    read_up_to(site, BIG, 0.4)
    assert changed(await site.apply(Permit.LENGTHEN)) == {BIG: "restored"}


async def test_the_topic_that_can_free_the_most_is_cut_and_only_as_far_as_needed(site, shrunk):
    assert 0.735 < await used(site) <= 0.75
    assert DAY < shrunk < 3 * DAY


async def test_a_disk_is_left_alone_while_a_cut_settles_and_revert_returns_to_the_first_baseline(
    site, shrunk, clock
):
    site.admin.expire()
    await bring_disk_to(site, 0.87)
    clock.ahead_ms = 6 * MINUTE
    assert changed(await site.apply()) == {}
    clock.ahead_ms = 8 * MINUTE
    site.admin.delete_topic(SMALL)
    await bring_disk_to(site, 0.86)
    assert changed(await site.apply()) == {BIG: "disk_pressure"}
    (result,) = await revert(site.workspace, [site.audit(action="adjust")[-1]["id"]], HOUR)
    assert (result.error, await site.retention(BIG), (await site.plan()).results[BIG].adjustment) == (
        None,
        3 * DAY,
        None,
    )


async def test_a_baseline_comes_back_only_if_it_fits_at_todays_rates(site, shrunk, clock):
    site.admin.expire()
    clock.ahead_ms = 8 * MINUTE
    await bring_disk_to(site, 0.7)  # There is room now, but not for another day of this topic.
    assert changed(await site.apply()) == {}
    await bring_disk_to(site, 0.5)
    assert changed(await site.apply()) == {BIG: "restored"}


async def test_a_shrunk_topic_is_restored_at_once_for_a_reader_whatever_the_disk(site, shrunk):
    read_up_to(site, BIG, 1 - 0.7 * shrunk / (70 * HOUR))
    assert changed(await site.apply()) == {}
    read_up_to(site, BIG, 1 - 0.78 * shrunk / (70 * HOUR))
    assert changed(await site.apply()) == {BIG: "restored"}


async def test_a_shrunk_topic_whose_readers_cannot_be_read_is_restored_before_one_can_have_lost_a_record(
    site, shrunk, clock
):
    async def survey_groups(known=()):
        return GroupSurvey({}, error=KafkaError("COORDINATOR_NOT_AVAILABLE", "it is away", temporary=True))

    site.admin.survey_groups = survey_groups
    clock.ahead_ms = 0.7 * shrunk
    assert changed(await site.apply()) == {}
    clock.ahead_ms = 0.76 * shrunk
    assert changed(await site.apply()) == {BIG: "restored"}


async def test_turning_shrink_off_restores_at_once(site, shrunk):
    site.text = ""
    assert (changed(await site.apply()), await site.retention(BIG)) == ({BIG: "restored"}, 3 * DAY)


async def test_a_group_that_rewinds_between_the_look_and_the_write_stops_the_cut(site):
    await lane(site, BIG, 0.4)
    await bring_disk_to(site, 0.87)
    outlook = await look_ahead(site.workspace)
    assert outlook.topics[BIG].cut
    read_up_to(site, BIG, 0.5)
    assert (changed(await site.apply(outlook=outlook)), await site.retention(BIG)) == ({}, 3 * DAY)


@pytest.mark.parametrize(
    ("config", "what_stays"),
    [
        ({"segment.ms": 7 * DAY}, "in segments that also have younger records"),
        ({"cleanup.policy": "compact,delete"}, "of topics that are compacted"),
        ({"retention.ms": DAY}, "within the topics' minimums"),
    ],
)
async def test_a_topic_whose_cut_would_free_nothing_for_sure_is_not_cut_and_that_is_said(
    site, config, what_stays
):
    await lane(site, BIG, 0.8, config=config)
    await bring_disk_to(site, 0.87)
    report = await site.apply()
    assert (changed(report), what_stays in report.warnings[0]) == ({}, True)


async def test_a_tiered_topic_is_not_cut_since_that_frees_no_local_disk(site):
    await lane(site, BIG, 0.8)
    await bring_disk_to(site, 0.87)
    describe, tiered = (
        site.admin.describe_configs,
        {"remote.storage.enable": ConfigValue("true", inherited=False)},
    )

    async def with_tiering(topics, keys, **how):
        found = await describe(topics, keys, **how)
        return {topic: {**config, **tiered} if topic == BIG else config for topic, config in found.items()}

    site.admin.describe_configs = with_tiering
    report = await site.apply()
    assert (changed(report), "of tiered topics" in report.warnings[0]) == ({}, True)


async def test_no_topic_is_cut_for_crumbs_on_a_disk_that_other_files_fill(site):
    await lane(site, SMALL, 0.005)
    await bring_disk_to(site, 0.95)
    report = await site.apply()
    assert (changed(report), "look for other files" in report.warnings[0]) == ({}, True)


async def test_when_kafka_refuses_one_cut_the_next_topic_pays(site):
    await lane(site, BIG, 0.4)
    await lane(site, SMALL, 0.3)
    await bring_disk_to(site, 0.87)
    alter = site.admin.alter_configs

    async def refusing(changes, **options):
        allowed = await alter({topic: changes[topic] for topic in changes if topic != BIG}, **options)
        return allowed | ({BIG: KafkaError("POLICY_VIOLATION", "no")} if BIG in changes else {})

    site.admin.alter_configs = refusing
    assert (await site.apply()).results[BIG].state == "failed"
    assert changed(await site.apply()) == {SMALL: "disk_pressure"}
    assert len(site.audit(topic=BIG)) == 1
