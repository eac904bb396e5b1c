"""Drawn plants, the ring, and a receiver's positions."""

import numpy as np
import pytest

from edgeweed.evaluation.shots import STRAIGHT
from edgeweed.evaluation.truth import as_complex
from edgeweed.link.nmea import FixQuality, NmeaParser
from edgeweed.rigs.sim_robots import config_of
from edgeweed.sim.drive import Drive, Ring, cruising
from edgeweed.sim.field import Field
from edgeweed.sim.globe import Globe
from edgeweed.sim.receiver import ReceiverFlaws, SimulatedReceiver
from edgeweed.sim.sowing import Sowing, sow
from edgeweed.sim.species import Species, species_for

SOUTH_WEST = Globe(-29.7, -53.7, heading_deg=200)


def test_lopsided_plants_have_their_stems_off_their_centroids_and_each_species_its_mask():
    sowing = Sowing(weeds_m2=60, weed_mm=30, spacing_mm=200, species=Species(("dock", "wild grass"), ("soy",)))
    even, uneven = (
        sow(STRAIGHT, (0, 1000, 600), Sowing(**vars(sowing) | {"lopsided_share": share}), [1]) for share in (0, 1)
    )
    assert [plant.centre_mm for plant in even] == [plant.centre_mm for plant in uneven]
    off_mm = [
        np.median([abs(as_complex(each.body).mean() - each.centre_mm) for each in plants if not each.is_crop])
        for plants in (even, uneven)
    ]
    assert off_mm[0] < 1.5 < 4 < off_mm[1]
    field = Field(uneven)
    weed, crop, by_class = field.species.masks(field.labels(500, 0, 800, 800, 1200))
    assert (weed == by_class["dock"] ^ by_class["wild grass"]).all()
    assert (crop == by_class["soy"]).all()
    for name, mask in by_class.items():
        assert mask.sum() == pytest.approx(sum(each.area_mm2 for each in uneven if each.name == name), rel=0.1)


def test_a_drawn_field_has_the_species_that_the_tools_name():
    tools = [{"treat": ["grass"], "spare": ["clover"]}, {"treat": ["Soy"], "spare": []}]
    config = config_of({"perception": {"mode": "model", "model": "starter", "crop": ["soy"]}}, tools=tools)
    assert species_for(config, {}) == Species(("grass", "other weed"), ("clover", "Soy"))


def test_each_lap_of_a_ring_runs_beside_the_last():
    ring = Ring(8000, 120_000, axle_ahead_mm=300, weave_mm=100, from_mm=3000)
    points = ring.place(at_mm := np.linspace(3500, 50_000, 50), 0, 200)
    assert ring.crossings(points) == pytest.approx(at_mm, abs=0.5)
    assert np.abs(ring.place(at_mm + ring.lap_mm, 0, 200) - points).max() == pytest.approx(100, rel=0.5)


def positions(seconds, seed=0, baud=115_200, **flaws):
    """Each position that the runtime's parser reads, with its true error as x + iy."""
    drive, parser = Drive(cruising(2, 0), seconds, Ring(8000, 2100 * seconds)), NmeaParser(baud)
    receiver = SimulatedReceiver(drive, ReceiverFlaws(**flaws), baud, 0.0, seed, SOUTH_WEST, 1500 + 400j)
    while (at_s := receiver.next_s) < seconds:
        for place in (fix.position for fix in parser.feed(receiver.read(at_s), at_s) if fix.position):
            told_mm = SOUTH_WEST.points_mm(np.array(place.longitude_deg), np.array(place.latitude_deg))
            yield place, complex(told_mm - drive.course.place(drive.x_mm(round(place.host_s, 1)), 1500, 400))


@pytest.mark.parametrize(
    ("fix", "quality", "sigma_mm"),
    [("rtk", FixQuality.RTK, 10), ("dgps", FixQuality.DIFFERENTIAL, 500), ("plain", FixQuality.PLAIN, 1500)],
)
def test_a_position_errs_as_much_as_it_says_and_wanders_slowly(fix, quality, sigma_mm):
    runs = [list(positions(0.35, seed, fix=fix))[-2:] for seed in range(60)]
    before_mm, errors_mm = np.array([[error_mm for _, error_mm in run] for run in runs]).T
    assert np.std([errors_mm.real, errors_mm.imag]) == pytest.approx(sigma_mm, rel=0.2)
    assert np.abs(errors_mm - before_mm).mean() < 0.6 * sigma_mm
    assert {place.quality for run in runs for place, _ in run} == {quality}
    assert all(abs(error_mm) < 1000 * place.error_m for run in runs for place, error_mm in run)


@pytest.mark.parametrize(("left", "qualities"), [("none", set()), ("silent", set()), ("float", {FixQuality.FLOAT})])
def test_an_outage_leaves_a_worse_fix_or_none(left, qualities):
    places = [place for place, _ in positions(3, baud=9600, fix="rtk", outage_s=(1, 2), outage_fix=left)]
    assert {place.quality for place in places if 1.3 < place.host_s < 1.95} == qualities
    assert places[-1].host_s > 2.5
