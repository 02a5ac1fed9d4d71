"""Sharing a test's parameters between `make test` and `make test-slow`."""

import pytest


def quick_first(count, cases):
    """For `parametrize`: all the cases, of which those after the first `count` are slow."""
    return [case if position < count else _slow(case) for position, case in enumerate(cases)]


def quick_only(positions, cases):
    """For `parametrize`: all the cases, of which those at other positions are slow."""
    return [case if position in positions else _slow(case) for position, case in enumerate(cases)]


def quick_every(step, cases):
    """For `parametrize`: all the cases, of which all but every `step`th are slow."""
    return [case if position % step == 0 else _slow(case) for position, case in enumerate(cases)]


def _slow(case):
    """A tuple holds the values of several arguments."""
    return pytest.param(*(case if isinstance(case, tuple) else [case]), marks=pytest.mark.slow)
