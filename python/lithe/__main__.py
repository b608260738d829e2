"""The `lithe` command, which `python -m lithe` runs too."""

import ctypes
import os
import signal
import sys
from importlib import import_module
from pathlib import Path


def main() -> int:
    """Runs the command on this process's arguments, and returns its exit code."""
    # Python's own handlers would wait for the command to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    words = [os.fsencode(word) for word in ["lithe", *sys.argv[1:]]]
    argv = (ctypes.c_char_p * (len(words) + 1))(*words)
    library_folder = os.fsencode(Path(__file__).with_name("lib"))
    module = ctypes.CDLL(import_module("lithe._lithe").__file__)
    return int(module.lithe_command_main(len(words), argv, library_folder))


if __name__ == "__main__":
    sys.exit(main())
