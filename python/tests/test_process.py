"""Lithe among threads, signals, child processes and other frameworks."""

import concurrent.futures
import os
import pathlib
import shutil
import signal
import threading
import time

import numpy as np
import pytest
from programs import python

import lithe

COUNT = lithe.TensorSpec([], "int64")
FOR_EVER = 1 << 60


@pytest.fixture(scope="module")
def spin():
    """A call that counts itself, and then takes as many trips as it is told."""
    calls = lithe.Variable("calls", 0)

    @lithe.function(input_signature=[COUNT])
    def spin(trips):
        calls.assign_add(1)
        return lithe.while_loop((0 * trips, 0.5), lambda i, _: i < trips, lambda i, x: (i + 1, lithe.cos(x)))[1]

    spin(1)
    return spin, calls


def soon(action):
    threading.Timer(0.05, action).start()


def interrupt():
    os.kill(os.getpid(), signal.SIGINT)


def test_ctrl_c_cancels_a_call_and_changes_nothing(spin):
    spin, calls = spin
    before = int(calls)
    for _ in range(2):
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        soon(interrupt)
        with pytest.raises(KeyboardInterrupt):
            spin(FOR_EVER)
        signal.signal(signal.SIGINT, previous)
    spin(1)
    assert int(calls) == before + 1


def test_a_handler_that_does_not_raise_lets_the_call_go_on(spin):
    spin, calls = spin
    token, seen = lithe.CancelToken(), []

    def handler(*_):
        seen.append(int(calls))
        soon(token.cancel)

    previous = signal.signal(signal.SIGINT, handler)
    soon(interrupt)
    with pytest.raises(lithe.errors.CancelledError), lithe.CancelScope(token):
        spin(FOR_EVER)
    signal.signal(signal.SIGINT, previous)
    assert token.cancelled and seen == [int(calls)]


def test_ctrl_c_ends_a_fit():
    x = np.ones((8, 2), np.float32)
    data = lithe.Dataset.from_tensors({"x": x, "label": x})
    waiting = [interrupt]

    def after_a_batch(state):
        if waiting:
            soon(waiting.pop())

    with pytest.raises(KeyboardInterrupt):
        lithe.fit(lithe.nn.Dense(units=2), lithe.Sgd(), lithe.mean_squared_error, data, batch_size=4, epochs=10**9,
                  progress=False, backend="interpreter", on_batch_end=after_a_batch)


def test_threads_share_one_trace():
    total = lithe.Variable(0.0)

    @lithe.function
    def add(x):
        time.sleep(0.01)
        total.assign_add(x.sum())

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(add, [np.ones(2, np.float32)] * 400))
    assert (float(total), add.compile_count) == (800, 1)


def test_fork_and_spawn(tmp_path):
    assert python(tmp_path, """
        import multiprocessing, numpy as np, lithe

        @lithe.function(input_signature=[lithe.TensorSpec(["n", "n"], "float32")])
        def square(x):
            return (x @ x).sum()

        if __name__ == "__main__":
            inputs = [lithe.Tensor(np.ones((n, n), np.float32)) for n in (2, 256)]
            square(inputs[1])
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(*map(int, pool.map(square, inputs)))
    """) == f"8 {256**3}\n" * 2


def test_exit_with_live_objects_and_busy_threads(tmp_path):
    assert python(tmp_path, """
        import itertools, threading, time, numpy as np, lithe

        w = lithe.Variable(np.ones(3, np.float32))
        f = lithe.function(lambda x: x * w)
        result = np.asarray(f(np.ones(3, np.float32)))
        lithe.set_print_sink(print)
        endless = lithe.Dataset.from_generator([lithe.TensorSpec([], "int64", "i")], lambda: zip(itertools.count()))
        waiting, busy = iter(endless.prefetch()), iter(endless.prefetch(10**6))
        next(waiting), next(busy)
        threading.Thread(target=lambda: [f(result) for _ in itertools.count()], daemon=True).start()
        lithe.Profiler().__enter__()
        time.sleep(0.02)
        print("done")
    """) == "done\n"


def test_import_needs_only_numpy(tmp_path):
    assert python(tmp_path, """
        import sys, numpy
        before = set(sys.modules)
        import lithe
        print({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
        print("libmpi" in open("/proc/self/maps").read())
    """) == "{'lithe'}\nFalse\n"


@pytest.mark.usefixtures("pytorch")
@pytest.mark.parametrize("order", ["torch, lithe", "lithe, torch"])
def test_beside_pytorch(tmp_path, order):
    assert python(tmp_path, f"""
        import {order}
        f = lithe.function(lambda x: x + 1)
        x = torch.arange(4.0, requires_grad=True).reshape(2, 2).T
        f(x)
        lithe.export({{"f": f}}, {str(tmp_path / "f.lithe")!r})
        print(torch.from_dlpack(lithe.load({str(tmp_path / "f.lithe")!r})["f"](x)).tolist())
        print(lithe.RaggedTensor.from_padded(x, torch.tensor([2, 1])).to_list())
    """, TORCH_USE_RTLD_GLOBAL="1") == "[[1.0, 3.0], [2.0, 4.0]]\n[[0.0, 2.0], [1.0]]\n"


@pytest.mark.skipif(not (pathlib.Path(lithe.__file__).parent / "_lithe_mpi.so").exists() or not shutil.which("mpirun"),
                    reason="needs MPI")
def test_ranks_train_together_and_share_errors(tmp_path):
    printed = python(tmp_path, """
        import numpy as np, lithe

        job = lithe.MpiJob()
        rank = lithe.this_rank()
        w = lithe.Variable("w", 1.0 + 9 * rank)

        @lithe.function(input_signature=[lithe.TensorSpec(["n"], "float32")], distributed=True)
        def step(x):
            w.assign_sub(lithe.gradient(lithe.all_reduce((w * x).sum()), w))

        step([1, 2] if rank else [4])
        try:
            lithe.run_together(lambda: step(np.zeros(1) if rank else [1]))
        except lithe.Error as error:
            print(f"{lithe.rank_count()} {float(w)} {lithe.on_any_rank(rank)} {'astype' in str(error)};", end="")
    """, "mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2")
    assert printed == "2 -6.0 True True;" * 2
