"""A jitted function returns what the plain one does, and fails where it fails."""

import numpy as np
import pytest
from support.jitting import assert_same_results, interpreting  # noqa: F401
from support.random_numpy import random_function, random_updates
from support.suites import quick_first

import aliquot as aq
from aliquot.errors import TraceError


def check(case, calls=3):
    print(case.source)
    function = case.load()
    jitted = aq.jit(function)
    for number, arguments in enumerate(case.calls[:calls]):
        print(
            [getattr(each, "dtype", "") for each in arguments[:2]],
            [each.shape for each in arguments[:2]],
            arguments[2:],
        )
        try:
            with np.errstate(all="ignore"):
                expected = function(*arguments)
        except (TypeError, ValueError, IndexError, OverflowError):
            with pytest.raises(aq.AliquotError):
                jitted(*arguments)
            continue
        try:
            actual = jitted(*arguments)
        except TraceError as error:
            assert number > 0 and "an empty slice" in str(error)
        else:
            assert_same_results(actual, expected)


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@pytest.mark.usefixtures("interpreting")
@pytest.mark.parametrize("seed", quick_first(40, range(120)))
def test_random_functions(seed):
    check(random_function(seed))


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@pytest.mark.parametrize("seed", quick_first(3, range(1000, 1010)))
def test_random_functions_compiled(seed):
    check(random_function(seed), calls=2)


@pytest.mark.usefixtures("interpreting")
@pytest.mark.parametrize("seed", quick_first(30, range(90)))
def test_random_views_and_updates(seed):
    check(random_updates(seed))


@pytest.mark.parametrize("seed", quick_first(1, range(1000, 1004)))
def test_random_views_and_updates_compiled(seed):
    check(random_updates(seed), calls=2)
