"""A float as the simplest fraction that rounds to it."""

import itertools
from fractions import Fraction

import numpy as np

from aliquot.resample.coordinates import simplest_fraction


def test_every_small_ratio_comes_back_from_its_float():
    for p, q in itertools.product(range(-20, 60), range(1, 60)):
        assert simplest_fraction(p / q) == Fraction(p, q)
        assert simplest_fraction(np.float32(p / q)) == Fraction(p, q)


def test_no_smaller_denominator_rounds_to_the_same_float():
    for value in np.random.default_rng(0).uniform(0.01, 9, 200).astype(np.float32):
        fraction = simplest_fraction(value)
        smaller = np.arange(1, fraction.denominator)
        assert np.float32(float(fraction)) == value
        assert not (np.float32(np.rint(smaller * float(value)) / smaller) == value).any()
