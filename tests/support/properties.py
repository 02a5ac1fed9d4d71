"""Property tests whose cases follow from a seed, and which Hypothesis shrinks when one fails."""

import functools
import random

import hypothesis
from hypothesis import HealthCheck, Phase
from hypothesis import strategies as st
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider


class Choices:
    """Random choices that Hypothesis makes. Each shrinks towards its first option, so list the simplest first."""

    def __init__(self, draw):
        self._draw = draw

    def between(self, low, high):
        """Both are included. It shrinks towards the number nearest to zero."""
        return self._draw(_integers(low, high))

    def below(self, count):
        return self.between(0, count - 1)

    def choice(self, options):
        return options[self.below(len(options))]

    def chance(self, probability):
        """It shrinks to False."""
        return self.below(100) >= 100 - round(100 * probability)

    def part(self, make, *arguments):
        """`make(choices, *arguments)`, as a unit that the shrinker may replace by one of its own parts."""
        return self._draw(_made_by(make, arguments))


@functools.cache
def _integers(low, high):
    return st.integers(low, high)


@st.composite
def _made_by(draw, make, arguments):
    return make(Choices(draw), *arguments)


def _uniform_backend(seed):
    """Registers a backend that draws every choice afresh, and gives its name. The shrinker stays Hypothesis's own.

    The default backend makes most cases by mutating earlier ones, so it meets a third as many different expressions.
    It also draws constants from the modules imported so far, so a seed would not repeat its cases.
    """
    rng = random.Random(seed)

    class Uniform(PrimitiveProvider):
        draw_boolean = draw_float = draw_string = draw_bytes = None  # `Choices` draws only integers.

        def draw_integer(self, min_value=None, max_value=None, **hints):
            return rng.randint(min_value, max_value)

    AVAILABLE_PROVIDERS["uniform"] = Uniform
    return "uniform"


def for_all(make, check, *, seed, examples):
    """Calls `check(**make(choices))` for that many cases. Gives its results, so a test can show that it met enough."""
    results = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        backend=_uniform_backend(seed),
        max_examples=examples + 1,  # The first is always the simplest.
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        print_blob=False,
    )
    @hypothesis.given(_made_by(make, ()))
    def holds(case):
        results.append(check(**case))

    holds()
    return results
