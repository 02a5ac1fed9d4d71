"""Runs cases in a child process, and starts another when one crashes or hangs."""

import contextlib
import io
import multiprocessing
import signal
import traceback

from fuzz.cases import KINDS


class Runner:
    def __init__(self, most_seconds):
        self._most_seconds, self._child = most_seconds, None

    def run(self, kind, seed):
        """What went wrong, or None."""
        if self._child is None:
            context = multiprocessing.get_context("fork")
            self._pipe, theirs = context.Pipe()
            self._child = context.Process(target=_serve, args=[theirs], daemon=True)
            self._child.start()
            theirs.close()
        self._pipe.send((kind, seed))
        if not self._pipe.poll(self._most_seconds):
            self.stop()
            return f"no answer in {self._most_seconds} s"
        try:
            return self._pipe.recv()
        except EOFError:
            status = self.stop()
            return f"killed by {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"

    def stop(self):
        child, self._child = self._child, None
        if child is None:
            return None
        child.kill()
        child.join()
        self._pipe.close()
        return child.exitcode


def _serve(pipe):
    while True:
        kind, seed = pipe.recv()
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                KINDS[kind](seed)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            pipe.send(f"{type(error).__name__} in {place.name}: {' '.join(str(error).split())[:200]}")
        else:
            pipe.send(None)
