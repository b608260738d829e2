"""Fits y = 3x - 1 by calling a compiled library through ctypes.

python3 train.py build/examples/line_fit/line_shared.aot/libline_shared.so
"""

import ctypes
import random
import sys
from ctypes import byref, c_char_p, c_float, c_int32, c_int64, c_void_p
from pathlib import Path

# From lithe/c_api.h.
MAX_RANK = 8
FLOAT32 = 1
TENSOR = 1


class Tensor(ctypes.Structure):
    _fields_ = (
        ("dtype", c_int32),
        ("rank", c_int32),
        ("dims", c_int64 * MAX_RANK),
        ("data", c_void_p),
        ("owner", c_void_p),
    )


class Ragged(ctypes.Structure):
    _fields_ = (
        ("rank", c_int32),
        ("dims", c_int64 * MAX_RANK),
        ("values", Tensor),
        ("splits", ctypes.POINTER(Tensor)),
        ("owner", c_void_p),
    )


class Held(ctypes.Union):
    # The third member, lithe_array, is smaller than these and not needed here.
    _fields_ = (("tensor", Tensor), ("ragged", Ragged))


class Value(ctypes.Structure):
    _fields_ = (("kind", c_int32), ("held", Held))


def vector(numbers: list[float]) -> Value:
    data = (c_float * len(numbers))(*numbers)
    dims = (c_int64 * MAX_RANK)(len(numbers))
    # ctypes keeps `data` alive for as long as the struct that points to it.
    return Value(TENSOR, Held(Tensor(FLOAT32, 1, dims, ctypes.cast(data, c_void_p))))


class Line:
    """An instance of the library that export_line.cc describes."""

    def __init__(self, path: Path) -> None:
        self.c = ctypes.CDLL(str(path.resolve()))
        self.c.lithe_last_error.restype = c_char_p
        self.c.lithe_find_function.restype = c_void_p
        library = byref(c_int64.in_dll(self.c, "line_shared_library"))
        self.function = c_void_p(self.c.lithe_find_function(library, b"step"))
        self.instance = c_void_p()
        self.check(self.c.lithe_create(library, None, byref(self.instance)))

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.c.lithe_last_error().decode())

    def take_scalar(self, result: Tensor) -> float:
        number = c_float.from_address(result.data).value
        self.c.lithe_release(c_void_p(result.owner))
        return number

    def step(self, x: list[float], y: list[float]) -> float:
        arguments = (Value * 2)(vector(x), vector(y))
        loss = Value()
        self.check(
            self.c.lithe_call(
                self.instance,
                self.function,
                arguments,
                c_int64(len(arguments)),
                byref(loss),
                c_int64(1),
            )
        )
        return self.take_scalar(loss.held.tensor)

    def read(self, name: str) -> float:
        value = Tensor()
        self.check(
            self.c.lithe_read_variable(self.instance, name.encode(), byref(value))
        )
        return self.take_scalar(value)

    def close(self) -> None:
        self.c.lithe_destroy(self.instance)


def main(arguments: list[str]) -> None:
    if len(arguments) != 1:
        sys.exit(__doc__)
    line = Line(Path(arguments[0]))
    draws = random.Random(0)
    for step in range(200):
        x = [draws.uniform(-1, 1) for _ in range(1 + step % 8)]
        loss = line.step(x, [3 * each - 1 for each in x])
        if step % 50 == 0:
            print(f"step {step}: loss {loss:.4f}")
    print(f"slope {line.read('slope'):.3f}, offset {line.read('offset'):.3f}")
    line.close()


if __name__ == "__main__":
    main(sys.argv[1:])
