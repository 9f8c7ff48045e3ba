from dataclasses import fields, is_dataclass

import numpy as np
import pytest
from pydantic import BaseModel, TypeAdapter

from sedd_ops.gap.gate import Verdict, judge
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.score import Gap, measure_gap
from sedd_ops.gap.screening import screen
from tests.gap.simulation import offset, real, rebuilt, simulated


class PinnedRule(GateRule):
    model: str = "2"


def results():
    rng = np.random.default_rng(0)
    reference = real(rng)
    old, other = (simulated(name, rng, [8] * 5, offset(3)) for name in ("old", "other"))
    new, near = rebuilt(old, "new", old.embeddings + offset(1)), simulated("near", rng, [9])
    return {
        "gap": measure_gap(old, reference),
        "gap with parts": Gap(5, 1, 0.5, 0.1, (0.4, 0.6), (0.0, 0.2), parts={"camera": 0.3}),
        "floor": reference.floor,
        "paired": judge(new, reference, PinnedRule(max=3, against="old"), old),
        "identical": judge(rebuilt(old, "copy", old.embeddings), reference, GateRule(), old),
        "unpaired": judge(other, reference, GateRule(), near),
        "unjudged": Verdict.unjudged("new", PinnedRule(max=3), "Its files are gone."),
        "screening": screen([old, new, near, other], reference, baseline="near"),
    }


RESULTS = results()


def leaves(value):
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    elif isinstance(value, dict | BaseModel):
        value = list(dict(value).items())
    if not isinstance(value, list | tuple):
        return [value]
    return [leaf for part in value for leaf in leaves(part)]


@pytest.mark.parametrize("name", RESULTS)
def test_results_are_plain_values_that_survive_json(name):
    result = RESULTS[name]
    adapter = TypeAdapter(type(result))
    restored = adapter.validate_json(adapter.dump_json(result))
    assert restored == result
    assert restored.as_dict() == result.as_dict()
    assert {type(leaf) for leaf in leaves(result)} <= {str, int, float, bool, type(None)}


def test_what_could_not_be_judged_fails_with_every_key_of_a_verdict():
    unjudged = RESULTS["unjudged"].as_dict()
    assert unjudged.keys() == RESULTS["paired"].as_dict().keys()
    assert (unjudged["exit_code"], unjudged["rule"]["model"]) == (1, "2")
