"""Runs the programs of examples/python as a user would."""

import json
import os
import pathlib
import re
import subprocess
import sys

import numpy as np
import pytest

import lithe

ROOT = pathlib.Path(__file__).parents[2]
# The folder of the C++ programs, which ctest gives.
BINARIES = os.environ.get("LITHE_BINARIES", "")

SENTENCE = "we\nwatch\nthe\nwatch\n.\n"
CIRCLE = ["0,1", ".7,.7", "1,0", ".7,-.7", "0,-1", "-.7,-.7", "-1,0", "-.7,.7"]
STROKES = "\n".join(["series,y,x", *(f"a,{point}" for point in CIRCLE), *(f"b,{point}" for point in CIRCLE[::-1])])
CLOUDS = "\n".join(["series,x,y,z", *(f"a,{x},0,0" for x in (-1.5, -1, 0, 0.5, 1, 1.5)),
                    "b,1,0,0\nb,-1,0,0\nb,0,1,0\nb,0,-1,0\nb,0,0,1.5\nb,0,0,-1.5"])


def speech(*words):
    channels = np.repeat([ord(letter) - ord("a") for letter in "".join(words)], 3)
    splits = np.cumsum([0, *(3 * len(word) for word in words)])
    tensors = {"frames": np.eye(32, dtype=np.float32)[channels], "frame_splits": splits}
    return bytes(lithe.serialize_safetensors(lithe.Safetensors(tensors)))


def labelled(a, b):
    return rf"series,label,probability\na,{a},[01]\.\d+\nb,{b},[01]\.\d+\n"


def run(folder, name, flags, status=0):
    command = [sys.executable, "-B", ROOT / f"examples/python/{name}.py", "--threads=1", *flags.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stderr
    return done


def cpp_program(name):
    path = pathlib.Path(BINARIES, name)
    if not (BINARIES and path.exists()):
        pytest.skip(f"{name} is not built")
    return path


@pytest.mark.parametrize("name, flags, least_score, new, predictions", [
    ("tagger", "--epochs=4", 0.97, SENTENCE.encode(), r"we\tPRON\nwatch\tVERB\nthe\tDET\nwatch\tNOUN\n\.\tPUNCT\n\n"),
    # Batch norm's moving averages need some 600 steps to settle.
    ("stacked_lstm", "--epochs=18 --batch=8", 0.9, STROKES.encode(), labelled("anticlockwise", "clockwise")),
    ("conv_lstm", "--epochs=15", 0.9, STROKES.encode(), labelled("anticlockwise", "clockwise")),
    ("point_sets", "--epochs=3", 0.9, CLOUDS.encode(), labelled("rod", "ball")),
    ("transformer", "--epochs=6", 0.9, speech("ragged", "no", "cat", "on"), "ragged\nno\ncat\non\n"),
], ids=["tagger", "stacked_lstm", "conv_lstm", "point_sets", "transformer"])
def test_it_learns_and_its_saved_model_predicts_in_both_languages(tmp_path, name, flags, least_score, new, predictions):
    run(tmp_path, name, flags + " --save=model --metrics-json=figures")
    figures = json.loads((tmp_path / "figures").read_text())
    assert figures["test_score"] >= least_score
    assert figures["batch_shapes"] > 10 and figures["traces"] == figures["compiles"] == 1

    (tmp_path / "new").write_bytes(new)
    printed = run(tmp_path, name, "--load=model --predict=new").stdout
    assert re.fullmatch(predictions, printed)
    twin = [cpp_program("example-" + name.replace("_", "-")), "--threads=1", "--load=model", "--predict=new"]
    assert subprocess.check_output(twin, cwd=tmp_path, text=True).replace('"', "") == printed


def test_the_transformers_own_loop_resumes_exactly(tmp_path):
    run(tmp_path, "transformer", "--epochs=2 --checkpoints=run --save=whole --curves=curves.html --tensorboard=events")
    assert "accuracy" in (tmp_path / "curves.html").read_text() and any((tmp_path / "events").iterdir())
    (tmp_path / "run/checkpoint-2.safetensors").unlink()
    assert "resumed from" in run(tmp_path, "transformer", "--epochs=2 --checkpoints=run --save=resumed").stderr
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


@pytest.mark.parametrize("flags, cause", [
    ("--train=two --save=two", "would be overwritten"),
    ("--train=two --save=absent/model", "cannot write absent/model"),
    ("--train=absent", "absent"),
    ("--train=one", "two or more labels"),
    ("--train=two --test=one", 'one: .*"c"'),
])
def test_mistakes_are_refused_before_training(tmp_path, flags, cause):
    (tmp_path / "two").write_text("series,label,x\n0,a,1\n1,b,2\n")
    (tmp_path / "one").write_text("series,label,x\n0,c,1\n")
    assert re.match(f"error: .*{cause}", run(tmp_path, "point_sets", flags, status=1).stderr)


def test_the_benchmarks_workloads_give_the_same_losses_in_both_languages():
    command = [sys.executable, "-B", ROOT / "benchmarks/python_steps.py", "--check", "--threads=1",
               "--benchmark", cpp_program("lithe-benchmark")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count("the same") == 8, done.stdout + done.stderr
