"""Every error that a user can cause. Each is also the built-in exception one would expect."""


class AliquotError(Exception):
    """The base of every error that a user can cause."""


class ArgumentValueError(AliquotError, ValueError):
    """An argument of the right type whose value cannot be used."""


class ArgumentTypeError(AliquotError, TypeError):
    """An argument of the wrong type, dtype or device, or a wrong number of arguments."""


class ArgumentOverflowError(ArgumentValueError, OverflowError):
    """A Python integer that the dtype of the array next to it cannot hold."""


class AxisError(ArgumentValueError, IndexError):
    """The number of an axis that an array does not have."""


class TraceError(ArgumentTypeError):
    """An operation that `jit` cannot put into a kernel."""


class RecompileWarning(UserWarning):
    """A jitted function needs a size or a number that varies as a plain Python value, so each value is compiled."""


class BoundsError(AliquotError, ValueError, IndexError):
    """A program that reads outside a tensor, found while building it or before it writes any output."""


class TargetError(AliquotError, ValueError):
    """An unknown target, or code that this CPU cannot run."""


class OutOfMemoryError(AliquotError, MemoryError):
    """A kernel could not allocate its scratch memory."""


class FileError(AliquotError, OSError):
    """A file that cannot be found, read, used or written. The message starts with its name."""


class ScheduleError(AliquotError, ValueError):
    """A scheduling primitive that was refused. The schedule is left as it was."""

    def __init__(self, request: str, cause: str, remedy: str) -> None:
        super().__init__(request, cause, remedy)
        self.request, self.cause, self.remedy = request, cause, remedy

    def __str__(self) -> str:
        return f"{self.request}: {self.cause}. Remedy: {self.remedy}."
