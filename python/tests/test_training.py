"""Optimisers and the training loop, with parts written in Python."""

import os
import signal
import sys
import types

import numpy as np
import pytest

import lithe
from lithe import nn

X = np.random.default_rng(1).normal(size=(32, 3)).astype(np.float32)
LABELS = (X[:, 0] > 0).astype(np.int32)
DATA = lithe.Dataset.from_tensors({"x": X, "label": LABELS})
QUICK = {"batch_size": 8, "backend": "interpreter"}


def fit(model, optimizer=None, loss=lithe.sparse_cross_entropy, data=DATA, **options):
    return lithe.fit(model, optimizer or lithe.Adam(0.2), loss, data, **{"progress": False, **QUICK, **options})


def test_fit_evaluate_and_predict(tmp_path):
    model = nn.Dense(units=2)
    history = fit(model, epochs=6, metrics=[lithe.Accuracy()], validation_fraction=0.25, backend="jit",
                  curves_html=tmp_path / "curves.html")
    assert (history.steps, history.compiles) == (18, 1)
    assert history.curve("loss")[-1] < history.curve("loss")[0] / 2 and "val_accuracy" in history.epochs[0]
    with pytest.raises(KeyError, match='no figure "los"; it has accuracy, loss, val_accuracy, val_loss'):
        history.curve("los")
    assert "<svg" in (tmp_path / "curves.html").read_text() and "&lt;svg" in history._repr_html_()
    assert repr(history).startswith("History(epochs=6, steps=18, accuracy=")
    figures = lithe.evaluate(model, lithe.sparse_cross_entropy, DATA, metrics=[lithe.Accuracy()], **QUICK)
    assert figures["accuracy"] == np.mean(np.asarray(lithe.predict(model, DATA, **QUICK)).argmax(1) == LABELS) > 0.9


def test_a_model_takes_its_inputs_as_arguments_and_a_loss_its_options():
    class Model(nn.Module):
        def forward(self, a, b):
            return a - b

    data = lithe.Dataset.from_tensors({"b": X, "a": 3 * X, "label": X})
    for loss, expected in [(lithe.mean_squared_error, np.mean(X**2)),
                           (lithe.Loss(lithe.mean_absolute_error, reduction="mean"), np.mean(abs(X))),
                           (lambda labels, predictions: predictions - labels, np.mean(X))]:
        figures = lithe.evaluate(Model(), loss, data, inputs=["a", "b"], **QUICK)
        assert figures["loss"] == pytest.approx(expected, rel=1e-4)
    assert lithe.Loss(lithe.cross_entropy).is_supplied


def test_an_optimiser_a_schedule_and_a_group_of_your_own():
    class Signs(lithe.Optimizer):
        def __init__(self, **options):
            super().__init__("signs", 1.0, **options)

        def update(self, step):
            for weight, gradient in zip(step.weights, step.gradients):
                lithe.assign_add(self.slot(weight, "updates"), 1)
                lithe.assign_sub(weight, lithe.sign(gradient) * lithe.cast(step.learning_rate, "float32"))

    model = nn.Module()
    model.a, model.b = lithe.Variable(np.float32(0)), lithe.Variable(np.float32(0))
    signs = Signs(schedule=lithe.schedule.warm_up(1, lambda step: step * 0 + 2),
                  groups=[lithe.ParameterGroup(filter=lambda variable: variable.name == "b", learning_rate=10)])
    step = lithe.function(lambda: signs.minimize(model.a - model.b, model), backend="interpreter")
    step()
    signs.learning_rate = 3
    step()
    assert (float(model.a.read()), float(model.b.read())) == (-8, 80)
    assert signs.iterations == 2 and "signs/a/updates" in [variable.name for variable in signs.variables]


def test_metrics_of_your_own():
    class Positives(lithe.Metric):
        def __init__(self):
            super().__init__("positives", better="higher")
            self.total = self.add_total("count")

        def accumulate(self, labels, predictions, weights):
            lithe.assign_add(self.total, lithe.reduce_sum(lithe.cast(labels, "float64")))

        def result(self):
            return self.read_totals()[0]

    class Percent(lithe.Accuracy):
        def result(self):
            return 100 * super().result()

    ones = lithe.MeanMetric("ones", lambda labels, predictions: lithe.cast(labels, "float32"))
    figures = fit(nn.Dense(units=2), metrics=[Positives(), Percent("percent"), lithe.Accuracy(), ones]).epochs[0]
    assert (figures["positives"], figures["ones"]) == (LABELS.sum(), LABELS.mean())
    assert figures["percent"] == 100 * figures["accuracy"]


def test_callbacks_of_your_own_see_and_stop_the_fit():
    model, kept = nn.Dense(units=2), []

    class Stop(lithe.EarlyStopping):
        def on_epoch_end(self, state):
            super().on_epoch_end(state)
            assert state.model is model and len(state.history.epochs) == state.epoch
            kept.append(state)
            state.stop = state.epoch == 2

    stop, batches = Stop(monitor="loss"), []
    history = fit(model, epochs=5, callbacks=[stop], on_batch_end=lambda state: batches.append(state.batch))
    assert (history.stopped, stop.best_epoch, batches) == (True, 2, [1, 2, 3, 4] * 2)
    with pytest.raises(lithe.Error, match="only until the callback"):
        print(kept[0].epoch)


class Mistake(Exception):
    pass


def fail(*arguments):
    raise Mistake


class FailingCallback(lithe.Callback):
    on_validation_batch_end = fail


class FailingMetric(lithe.Accuracy):
    result = fail


@pytest.mark.parametrize("options", [
    {"loss": fail}, {"regularizer": fail}, {"on_batch_end": fail}, {"on_epoch_end": fail},
    {"callbacks": [FailingCallback()]}, {"metrics": [FailingMetric()]}, {"metrics": [lithe.MeanMetric("m", fail)]},
    {"optimizer": lithe.Sgd(schedule=fail)},
])
def test_an_exception_comes_out_as_itself_and_the_next_fit_works(options):
    model, accuracy = nn.Dense(units=2), lithe.Accuracy("kept")
    options = {**options, "metrics": [accuracy, *options.get("metrics", [])]}
    with pytest.raises(Mistake):
        fit(model, validation=DATA, **options)
    assert fit(model, epochs=4, metrics=[accuracy]).epochs[-1]["kept"] > 0.8


def test_ctrl_c_ends_a_fit_that_then_resumes_to_the_same_bits(tmp_path):
    def interrupt(state):
        if (state.epoch, state.batch) == (2, 1):
            os.kill(os.getpid(), signal.SIGINT)

    whole, resumed = nn.Dense(units=2), nn.Dense(units=2)
    options = {"epochs": 3, "checkpoints": {"directory": tmp_path}}
    fit(whole, epochs=3)
    with pytest.raises(KeyboardInterrupt, match="after step 5"):
        fit(nn.Dense(units=2), on_batch_end=interrupt, **options)
    assert fit(resumed, **options).resumed_from
    np.testing.assert_array_equal(resumed.kernel.read(), whole.kernel.read())


def test_sigterm_ends_a_fit_and_reaches_the_handler():
    seen = []
    previous = signal.signal(signal.SIGTERM, lambda number, frame: seen.append(number))
    try:
        with pytest.raises(lithe.errors.CancelledError, match="after step 1 by SIGTERM"):
            fit(nn.Dense(units=2), on_batch_end=lambda state: signal.raise_signal(signal.SIGTERM))
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert seen == [signal.SIGTERM]


def test_a_notebook_gets_a_bar_and_curves(monkeypatch, capfd):
    outputs = []

    def display(data, raw, display_id):
        outputs.append(data)
        return types.SimpleNamespace(update=lambda new, raw: data.update(new))

    shell = types.SimpleNamespace(kernel=None)
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=display))
    fit(nn.Dense(units=2), epochs=2, progress=True, metrics=[lithe.Accuracy("<b>")])
    bar, curves = outputs
    assert '<progress value="4" max="4">' in bar["text/html"] and "epoch 2/2  batch 4/4  &lt;b&gt;" in bar["text/html"]
    assert "&lt;svg" in curves["text/html"] and "epochs=2" in curves["text/plain"]
    assert capfd.readouterr().err == ""
    del shell.kernel
    fit(nn.Dense(units=2), progress=True)
    assert "epoch 1/1" in capfd.readouterr().err


def test_a_history_of_your_own_loop_is_saved():
    history, restored = lithe.History(), lithe.History()
    history.epochs.append({"loss": 0.5})
    history.steps += 7
    saved = lithe.Checkpoint().add(lithe.SavedHistory(history)).save_to_buffer()
    lithe.Checkpoint().add(lithe.SavedHistory(restored)).restore_from_buffer(saved)
    assert (restored.epochs, restored.steps) == ([{"loss": 0.5}], 7)


def test_a_vocabulary_is_a_container_and_decodes_rows_of_any_lengths():
    words, labels = lithe.Vocabulary.build([["a", "b", "a"]]), lithe.Vocabulary.from_labels(["x"])
    assert len(words) == 4 and "'a', 'b'" in repr(words)
    assert [token in words for token in ("a", "<unk>", "c", 2)] == [True, True, False, False]
    assert "x" in labels and "y" not in labels
    assert words.decode([2, 3]) == ["a", "b"]
    assert words.decode([[2, 3], [3]]) == [["a", "b"], ["b"]]
    assert words.decode([[2, 3], [3, 3]]) == words.decode(np.array([[2, 3], [3, 3]])) == [["a", "b"], ["b", "b"]]
    assert words.decode(np.zeros((2, 0), np.int32)) == [[], []] and words.decode(np.zeros((0, 2), np.int32)) == []
    assert words.decode([]) == [] and words.decode([[]]) == [[]]
    with pytest.raises(lithe.Error, match="argmax"):
        words.decode(np.zeros((2, 4), np.float32))


def test_the_habits_of_other_libraries_get_lithes_way():
    with pytest.raises(TypeError, match=r"got tuple; make one with lithe\.Dataset\.from_tensors"):
        lithe.poisson_batches((X, LABELS), 8)
    for owner, name, way in [(lithe, "where", "lithe.select"), (nn, "Linear", "nn.Dense"),
                             (nn.Dense(2), "parameters", "trainable_variables")]:
        with pytest.raises(AttributeError, match=f"'{name}'; use {way}"):
            getattr(owner, name)
