"""How often intervals hold the truth, over repeated simulated batches and references."""

import numpy as np

from sedd_ops.gap.change import measure_change
from sedd_ops.gap.score import measure_gap
from tests.gap.simulation import footage, offset, real, rebuilt, simulated, true_sedd2


def _draws(trials, decay):
    for trial in range(trials):
        rng = np.random.default_rng(trial)
        # Half of the gaps lie along the noise's strongest direction, which is the hard case.
        yield rng, real(rng, drives=20, frames=3, decay=decay), 3 * (trial % 2)


def score_coverage(sizes, *, gap, decay, trials):
    """The share of SEDD1 intervals, and of SEDD2 intervals, that hold the true value."""
    hits = []
    for rng, reference, direction in _draws(trials, decay):
        centre = offset(gap, direction)
        found = measure_gap(simulated("batch", rng, sizes, centre, decay=decay), reference)
        sedd2 = true_sedd2(centre, decay=decay, bandwidth=reference.bandwidth)
        pairs = [(found.sedd1_interval, gap), (found.sedd2_interval, sedd2)]
        hits.append([low <= truth <= high for (low, high), truth in pairs])
    return tuple(np.mean(hits, axis=0))


def change_coverage(sizes, *, gap, paired, decay, trials):
    """The same for the change in SEDD1 after a shift of 0.3."""
    hits = []
    for rng, reference, direction in _draws(trials, decay):
        shift = offset(0.3, direction)
        old = simulated("old", rng, sizes, offset(gap), decay=decay)
        if paired:
            scene_by_scene = 0.1 * footage(rng, sizes, decay=decay)[0]
            new = rebuilt(old, "new", old.embeddings + shift + scene_by_scene)
        else:
            new = simulated("new", rng, sizes, offset(gap) + shift, decay=decay)
        low, high = measure_change(new, old, reference).difference.interval
        hits.append(low <= np.linalg.norm(offset(gap) + shift) - gap <= high)
    return np.mean(hits)
