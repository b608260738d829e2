"""What the tests of the core share."""

import inspect
import os
import subprocess
import sys
import textwrap

import numpy as np

import lithe

VECTOR = lithe.TensorSpec(["n"], "float32")


def floats(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def unknown(array):
    """The spec of arrays like this one, with no dim known."""
    return lithe.TensorSpec([None] * array.ndim, array.dtype)


def run(body, *arrays, backend="interpreter"):
    """The result of `body`, traced with unknown dims."""
    return lithe.function(body, input_signature=[unknown(array) for array in arrays], backend=backend)(*arrays)


def line(offset=0):
    """The caller's place, as a pattern for messages."""
    frame = inspect.currentframe().f_back
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno + offset}:"


def python(folder, program, *launcher, **environment):
    """Runs a program to its end, and returns what it printed."""
    path = folder / "program.py"
    path.write_text(textwrap.dedent(program))
    done = subprocess.run([*launcher, sys.executable, path], capture_output=True, text=True, timeout=120,
                          env=os.environ | environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
