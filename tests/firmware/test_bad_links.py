"""Shorter runs of benchmarks/link.py: the bridge's logic against the C core, in virtual time."""

import numpy as np
import pytest

from edgeweed.rigs.bad_links import drifting, lossy, noisy


def test_noise_fires_nothing_that_was_not_sent_and_the_link_recovers(c_core):
    pulses, unsent, on_time_after, _ = noisy(c_core(), 20_000)
    assert pulses > 2000
    assert (unsent, on_time_after) == (0, 1)


def test_with_1_percent_lost_pulses_are_still_on_time(c_core):
    pulses, on_time = lossy(c_core(), 30)
    assert pulses > 3000
    assert on_time >= 0.999


@pytest.mark.parametrize("drift_ppm", [5000, -5000])
def test_drift_and_jitter_move_edges_by_under_1_ms(c_core, drift_ppm):
    assert np.percentile(drifting(c_core(), drift_ppm, 6, seed=drift_ppm), 99) <= 0.001
