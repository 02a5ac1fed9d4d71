"""The text of any part of the IR. The printers register here, so that the nodes need not import them."""

import functools


@functools.singledispatch
def to_text(thing: object) -> str:
    raise AssertionError(f"no printer is registered for {type(thing).__name__}")


@functools.singledispatch
def to_script(thing: object) -> str:
    raise AssertionError(f"no printer of scripts is registered for {type(thing).__name__}")


class Scripted:
    """Has TVM's two ways to show itself. Their options are TVM's, and change nothing."""

    def script(self, *, show_meta: bool = False) -> str:
        """Its TVMScript, which `aliquot.script.from_source` and TVM read."""
        return to_script(self)

    def show(self, style: str | None = None, black_format: bool | None = None, *, show_meta: bool = False) -> None:
        print(self.script())
