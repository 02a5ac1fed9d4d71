"""The text of any part of the IR. The printers register here, so that the nodes need not import them."""

import functools


@functools.singledispatch
def to_text(thing: object) -> str:
    raise AssertionError(f"no printer is registered for {type(thing).__name__}")
