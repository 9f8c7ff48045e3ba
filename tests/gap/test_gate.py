import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.change import measure_change
from sedd_ops.gap.gate import judge
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.scenes import find_missing
from sedd_ops.gap.score import measure_gap
from tests.gap.simulation import footage, offset, real, rebuilt, simulated

# As with trained models: a renderer lies 5 from real, and a frame 1 from its own set's centre.
REFERENCE = real(np.random.default_rng(0), bandwidth=3.5)
ROUTES = [8] * 5
AGAINST, GENEROUS = GateRule(against="old"), GateRule(max=100)
OLD = simulated("old", np.random.default_rng(1), ROUTES, offset(5))


def build(shift=0.0, *, jitter=0.05, **changes):
    noise = jitter * footage(np.random.default_rng(2), ROUTES)[0]
    return rebuilt(OLD, "new", OLD.embeddings + shift + noise, **changes)


def with_frames(batch, **columns):
    return replace(batch, frames=batch.frames.with_columns(**columns))


def test_a_limit_is_judged_by_the_whole_interval():
    low, high = measure_gap(OLD, REFERENCE).sedd1_interval
    limits = [high + 0.001, high - 0.001, low + 0.001, low - 0.001]
    verdicts = [judge(OLD, REFERENCE, GateRule(max=limit)) for limit in limits]
    assert [(verdict.outcome, verdict.exit_code) for verdict in verdicts] == [
        ("pass", 0),
        ("inconclusive", 3),
        ("inconclusive", 3),
        ("fail", 1),
    ]


def test_an_inconclusive_verdict_asks_for_more_data_the_nearer_the_limit_is():
    gap = measure_gap(OLD, REFERENCE)
    arm = gap.sedd1_interval[1] - gap.sedd1
    far, near, on = (
        judge(OLD, REFERENCE, GateRule(max=gap.sedd1 + arm * x)) for x in (0.9, 0.2, 0)
    )
    assert "about 1.5 times the data (3 more drives" in far.reason
    assert 10 <= near.more_data <= 30
    assert on.more_data is None
    assert "might not decide" in on.reason


@settings(max_examples=15, derandomize=True, deadline=None)
@given(sizes=st.lists(st.integers(5, 12), min_size=1, max_size=7), gap=st.sampled_from([0, 0.3, 5]))
def test_an_identical_build_passes_even_a_tolerance_of_zero(sizes, gap):
    rng = np.random.default_rng(len(sizes))
    old = simulated("old", rng, sizes, offset(gap))
    new = with_frames(old, frame=pl.col("frame").str.replace(".png", ".JPEG", literal=True))
    verdict = judge(new.take(rng.permutation(len(new))), REFERENCE, GateRule(tolerance=0), old)
    assert (verdict.outcome, verdict.change.pairs) == ("pass", len(old))
    assert verdict.style_shift == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("shift", "outcome"), [(-1, "pass"), (0, "pass"), (0.15, "pass"), (0.35, "fail"), (3, "fail")]
)
def test_five_paired_routes_tell_three_percent_from_seven(shift, outcome):
    verdict = judge(build(offset(shift)), REFERENCE, AGAINST, OLD)
    assert verdict.outcome == outcome
    assert verdict.change.difference.value == pytest.approx(shift, abs=0.03)
    json.dumps(verdict.as_dict(), allow_nan=False)


def test_a_reencoded_build_passes_even_where_the_baseline_is_as_good_as_real():
    old = rebuilt(OLD, "old", OLD.embeddings - offset(5))
    reencoded = judge(build(offset(-5), jitter=0.05), REFERENCE, AGAINST, old)
    assert reencoded.outcome == "pass"
    assert "less than real footage differs from itself" in reencoded.reason
    assert judge(build(offset(-4.6)), REFERENCE, AGAINST, old).outcome != "pass"
    assert judge(build(offset(-5)), REFERENCE, GateRule(tolerance=0), old).outcome != "pass"


def test_the_same_drives_cancel_even_when_their_frames_differ():
    verdict = judge(with_frames(build(), frame="x" + pl.col("frame")), REFERENCE, AGAINST, OLD)
    assert (verdict.outcome, verdict.change.pairs) == ("pass", 0)


def test_the_same_frames_under_other_names_are_not_enough():
    renamed = with_frames(
        build(offset(0.35)), frame="x" + pl.col("frame"), drive="x" + pl.col("drive")
    )
    verdict = judge(renamed, REFERENCE, AGAINST, OLD)
    assert (verdict.outcome, verdict.change.pairs) == ("inconclusive", 0)
    assert "same scenes" in verdict.reason


def test_a_clear_regression_fails_without_pairs_even_from_the_floor():
    rng = np.random.default_rng(3)
    old, new = simulated("old", rng, ROUTES), simulated("new", rng, ROUTES, offset(4))
    assert judge(new, REFERENCE, AGAINST, old).outcome == "fail"


def test_unchanged_sources_rarely_fail():
    failures = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        old, new = (simulated(name, rng, ROUTES, offset(seed % 3)) for name in ("old", "new"))
        failures += judge(new, REFERENCE, AGAINST, old).outcome == "fail"
    assert failures <= 5


def test_a_subset_fails_by_name_unless_it_is_allowed():
    nightly = simulated("old", np.random.default_rng(4), [8] * 20, offset(5))
    part = nightly.take(np.arange(42))
    verdict = judge(part, REFERENCE, GateRule(), nightly)
    assert verdict.outcome == "fail"
    assert "118 of the 160 scenes of old are missing (74%; all of old-d10, " in verdict.reason
    assert "such as old-d5/42.png" in verdict.reason
    verdict = judge(part, REFERENCE, GateRule(tolerance=0, max_missing=1), nightly)
    assert (verdict.outcome, verdict.change.pairs) == ("pass", 42)


@pytest.mark.parametrize(
    ("kept", "outcome"), [(36, "pass"), (35, "fail"), (2, "fail"), (0, "fail")]
)
def test_a_tenth_of_the_scenes_may_be_missing(kept, outcome):
    verdict = judge(build().take(np.arange(kept)), REFERENCE, AGAINST, OLD)
    assert verdict.outcome == outcome
    assert f"{40 - kept} of the 40 scenes" in " ".join([verdict.reason, *verdict.notes])


def test_missing_scenes_are_found_under_other_names_too():
    renamed = with_frames(build(), frame="x" + pl.col("frame"))
    longer = with_frames(renamed, drive=pl.col("drive").replace("old-d4", "old-d3"))
    assert "all of old-d4" in judge(longer, REFERENCE, AGAINST, OLD).reason
    crashed = with_frames(renamed, drive="x" + pl.col("drive")).take(np.arange(20))
    assert "20 of the 40 scenes" in judge(crashed, REFERENCE, AGAINST, OLD).reason


def test_a_thinner_sample_of_a_larger_build_lacks_nothing():
    """Both are capped at 400 frames, which are those with the lowest lots."""
    scenes = simulated("old", np.random.default_rng(4), [80] * 20, offset(5))
    by_lot = np.random.default_rng(0).permutation(1600)

    def capped(first, last):
        listed = by_lot[(by_lot >= first) & (by_lot < last)]
        return replace(scenes.take(np.sort(listed[:400])), unread=len(listed) - 400)

    assert find_missing(capped(0, 1600), capped(0, 800)).share < 0.02
    assert find_missing(capped(400, 1600), capped(0, 800)).share > 0.35
    assert find_missing(capped(0, 800), capped(0, 1600)).share == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(("worse", "outcome"), [(0, "pass"), (3, "fail")])
def test_a_new_route_of_a_few_frames_is_judged_with_the_rest(worse, outcome):
    new = simulated("old", np.random.default_rng(4), [10] * 11, offset(5))
    old = new.take(np.arange(100))
    new = rebuilt(new, "new", new.embeddings + np.outer(np.arange(110) >= 100, offset(worse)))
    verdict = judge(new, REFERENCE, AGAINST, old)
    gaps = [measure_gap(one, REFERENCE).sedd1 for one in (new, old)]
    assert verdict.outcome == outcome
    assert verdict.change.difference.value == pytest.approx(gaps[0] - gaps[1])


def test_one_drive_that_got_much_worse_is_not_averaged_away():
    old = simulated("old", np.random.default_rng(4), [8] * 15, offset(5))
    new = rebuilt(old, "new", old.embeddings + np.outer(np.arange(120) < 8, offset(1.2)))
    verdict = judge(new, REFERENCE, AGAINST, old)
    assert verdict.change.difference.high < 0.05 * verdict.change.before
    assert verdict.reason.startswith("new fails: its drive old-d0 lies 2")


def test_small_steps_that_add_up_fail_against_an_anchor():
    steps = [replace(build(offset(0.15 * n), jitter=0), name=f"b{n}") for n in range(4)]
    assert judge(steps[3], REFERENCE, GateRule(), steps[2]).outcome == "pass"
    assert judge(steps[3], REFERENCE, GateRule(), steps[2], [steps[2]]).outcome == "pass"
    verdict = judge(steps[3], REFERENCE, GateRule(), steps[2], [steps[0]])
    assert (verdict.outcome, verdict.baseline) == ("fail", "b0")


def test_without_any_limit_only_the_frames_are_judged():
    assert judge(build(offset(50)), REFERENCE, GateRule()).outcome == "pass"
    assert judge(build(lost={"unreadable": 5}), REFERENCE, GateRule()).outcome == "fail"


@settings(max_examples=40, derandomize=True, deadline=None)
@given(seed=st.integers(0, 999), before=st.floats(0, 3), after=st.floats(0, 1))
def test_no_gap_falls_by_more_than_all_of_itself(seed, before, after):
    rng = np.random.default_rng(seed)
    old = simulated("old", rng, ROUTES, offset(before))
    change = measure_change(simulated("new", rng, ROUTES, offset(after)), old, REFERENCE)
    assert change.difference.low >= -change.before


def test_new_scenes_beside_paired_ones_still_count():
    new = simulated("old", np.random.default_rng(4), [8] * 20, offset(5))
    old = new.take(np.arange(40))
    new = rebuilt(new, "new", new.embeddings + np.outer(np.arange(160) >= 40, offset(3)))
    assert judge(new, REFERENCE, AGAINST, old).outcome == "fail"


def test_both_limits_must_be_met():
    rule = GateRule(max=1, against="old")
    assert judge(build(), REFERENCE, rule, OLD).outcome == "fail"


def test_only_a_certain_gain_with_nothing_else_wrong_is_improved():
    fixed = judge(build(offset(-2)), REFERENCE, AGAINST, OLD)
    assert fixed.improved
    assert "is improved" in fixed.reason
    assert "tolerance" not in fixed.reason
    one_blank = with_frames(build(offset(-2)), blank=pl.int_range(40) == 0)
    for other in (build(), build(offset(0.1)), one_blank):
        verdict = judge(other, REFERENCE, AGAINST, OLD)
        assert (verdict.outcome, verdict.improved) == ("pass", False)
    assert not judge(build(offset(-2)), REFERENCE, GateRule(max=1), OLD).improved


def test_a_baseline_that_is_broken_or_the_candidate_itself_is_an_error():
    with pytest.raises(SeddError, match="itself broken"):
        judge(build(), REFERENCE, AGAINST, with_frames(OLD, blank=True))
    old = with_frames(OLD, stamp=pl.col("frame"))
    with pytest.raises(SeddError, match="very files"):
        judge(replace(old, name="new"), REFERENCE, AGAINST, old)
    copy = with_frames(old, stamp="copy/" + pl.col("frame"))
    assert judge(copy, REFERENCE, AGAINST, old).outcome == "pass"


def test_the_drive_that_changed_is_named_before_one_that_was_always_far():
    drive = np.arange(40) // 8
    old = rebuilt(OLD, "old", OLD.embeddings + np.outer(drive == 0, offset(2)))
    new = rebuilt(OLD, "new", old.embeddings + np.outer(drive == 3, offset(0.5)))
    verdict = judge(new, REFERENCE, AGAINST, old)
    assert verdict.worst_drives[0].name == "old-d3"
    assert all(frame.name.startswith("old-d3/") for frame in verdict.worst_frames)
    assert judge(new, REFERENCE, GENEROUS).worst_drives[0].name == "old-d0"


@pytest.mark.parametrize("reason", ["night", "duplicate", "shared"])
def test_losing_forty_percent_fails_whatever_the_score(reason):
    left = build(lost={reason: 16}).take(np.arange(24))
    for verdict in (judge(left, REFERENCE, GENEROUS), judge(left, REFERENCE, AGAINST, OLD)):
        assert verdict.outcome == "fail"
        assert f"40% of its 40 frames were excluded from the score (16 {reason})" in verdict.reason
    assert judge(left, REFERENCE, GateRule(max=100, max_excluded=0.5)).outcome == "pass"


def test_a_jump_in_lost_frames_fails_below_the_limit():
    new = build(lost={"night": 8})
    assert "up from 0% in old" in judge(new, REFERENCE, AGAINST, OLD).reason
    assert judge(new, REFERENCE, AGAINST, replace(OLD, lost={"night": 6})).outcome == "pass"


@pytest.mark.parametrize("left", [0, 1, 4])
def test_a_batch_with_almost_nothing_left_fails_rather_than_raises(left):
    frozen = build(lost={"duplicate": 40 - left}).take(np.arange(left))
    for verdict in (judge(frozen, REFERENCE, GENEROUS), judge(frozen, REFERENCE, AGAINST, OLD)):
        assert (verdict.exit_code, verdict.as_dict()["sedd1"]) == (1, None)


def test_what_cannot_be_judged_is_an_error():
    tiny = OLD.take(np.arange(3))
    for arguments in [(tiny, REFERENCE, GENEROUS), (OLD, REFERENCE, AGAINST, tiny)]:
        with pytest.raises(SeddError, match="found 3"):
            judge(*arguments)
    with pytest.raises(SeddError, match="no baseline"):
        judge(OLD, REFERENCE, AGAINST)
    for bad in ({"max": float("nan")}, {"tolerance": -1}, {"maximum": 1}):
        with pytest.raises(ValidationError):
            GateRule(**bad)


def broken_builds(count):
    first = np.arange(40) < count
    rest = np.flatnonzero(~first)
    return {
        ("outlying", "scored"): build(np.outer(first, offset(12, 20))),
        ("blank", "scored"): with_frames(build(), blank=pl.Series(first)),
        ("blank", "left out"): build(lost={"night": count}, lost_blank=count).take(rest),
        ("unreadable", "left out"): build(lost={"unreadable": count}).take(rest),
    }


@pytest.mark.parametrize("kind", broken_builds(0), ids=" and ".join)
def test_five_percent_of_broken_frames_fail_and_fewer_do_not(kind):
    batch = broken_builds(2)[kind]
    for verdict in (judge(batch, REFERENCE, GENEROUS), judge(batch, REFERENCE, AGAINST, OLD)):
        assert verdict.outcome == "fail"
        assert f"grossly broken (2 {kind[0]})" in verdict.reason
    assert judge(broken_builds(1)[kind], REFERENCE, GENEROUS).outcome == "pass"


@pytest.mark.parametrize("foggy", [3, 8, 20])
def test_a_mix_of_weathers_is_not_broken(foggy):
    mixed = build(np.outer(np.arange(40) < foggy, offset(4, 20)))
    assert judge(mixed, REFERENCE, GENEROUS).outcome == "pass"


def test_a_few_rendered_frames_among_real_ones_are_not_broken():
    mixed = build(offset(-5) + np.outer(np.arange(40) < 4, offset(3.5)))
    assert judge(mixed, REFERENCE, GENEROUS).outcome == "pass"


def test_stray_frames_are_sound_if_real_footage_or_the_baseline_has_their_like():
    stray = build(np.outer(np.arange(40) < 4, offset(12, 20)))
    assert judge(stray, REFERENCE, AGAINST, replace(stray)).outcome == "pass"
    footage_with_strays = rebuilt(OLD, "real", stray.embeddings - offset(5))
    assert judge(stray, REFERENCE, GENEROUS).outcome == "fail"
    assert (
        judge(footage_with_strays, Reference([footage_with_strays], 3.5), GENEROUS).exit_code == 0
    )


def test_pairs_reveal_a_smaller_fault_in_a_few_frames():
    faulty = build(np.outer(np.arange(40) < 2, offset(4.5, 20)))
    verdict = judge(faulty, REFERENCE, AGAINST, OLD)
    assert verdict.health.broken_frames == ("old-d0/0.png", "old-d0/1.png")
    assert not judge(build(offset(4.5, 20)), REFERENCE, AGAINST, OLD).health.broken


@pytest.mark.parametrize(
    ("damage", "outcome", "improved"), [(0, "pass", True), (0.5, "pass", False), (1, "fail", False)]
)
def test_damage_that_hides_rendering_is_no_gain(damage, outcome, improved):
    new = build(offset(-2) + offset(damage, 9))
    verdict = judge(new, REFERENCE, AGAINST, OLD, split=lambda gap: {"damage": gap[9]})
    assert (verdict.outcome, verdict.improved) == (outcome, improved)
