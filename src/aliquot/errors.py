"""Every error that a user can cause. Each is also the built-in exception one would expect."""


class AliquotError(Exception):
    """The base of every error that a user can cause."""


class ArgumentValueError(AliquotError, ValueError):
    """An argument of the right type whose value cannot be used."""


class ArgumentTypeError(AliquotError, TypeError):
    """An argument of the wrong type, dtype or device, or a wrong number of arguments."""


class BoundsError(AliquotError, ValueError, IndexError):
    """A program that reads outside a tensor, found while building it or before it writes any output."""


class TargetError(AliquotError, ValueError):
    """An unknown target, or code that this CPU cannot run."""


class OutOfMemoryError(AliquotError, MemoryError):
    """A kernel could not allocate its scratch memory."""


class ScheduleError(AliquotError, ValueError):
    """A scheduling primitive that was refused. The schedule is left as it was."""

    def __init__(self, request: str, cause: str, remedy: str) -> None:
        super().__init__(request, cause, remedy)
        self.request, self.cause, self.remedy = request, cause, remedy

    def __str__(self) -> str:
        return f"{self.request}: {self.cause}. Remedy: {self.remedy}."
