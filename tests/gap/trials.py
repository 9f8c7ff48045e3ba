"""How often intervals hold the truth, over repeated simulated batches and references."""

from itertools import product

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


def main():
    """Print the table of docs/statistics.md: the mean and the worst of nine settings."""
    print("| Drives | SEDD1 | SEDD2 | Paired change | Unpaired change |\n|---|---|---|---|---|")
    batches = {"5": [8] * 5, "5, of 2 to 35 frames": [2, 3, 6, 12, 35], "30": [8] * 30}
    for name, sizes in batches.items():
        found = []
        for gap, decay in product((0, 0.5, 4), (0, 1, 2.5)):
            setting = {"gap": gap, "decay": decay, "trials": 200}
            changes = (change_coverage(sizes, paired=one, **setting) for one in (True, False))
            found.append([*score_coverage(sizes, **setting), *changes])
        cells = (f"{one.mean():.0%} ({one.min():.0%})" for one in np.transpose(found))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
