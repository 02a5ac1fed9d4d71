"""What a user is told on a system that Aliquot does not run on."""

import subprocess
import sys

AS_ON_WINDOWS = """
import ctypes.util, os, sys, threading, numpy
sys.platform = "win32"
del os.register_at_fork, os.fork
import aliquot
"""


def test_windows_is_told_that_it_is_not_supported():
    done = subprocess.run([sys.executable, "-c", AS_ON_WINDOWS], capture_output=True, text=True)

    assert done.stderr.splitlines()[-1].startswith("ImportError: Aliquot does not support Windows")
