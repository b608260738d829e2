"""Writes the fixture of class_metrics_test.cc beside this file. Needs scikit-learn and PyTorch."""

from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from sklearn import metrics

COUNT, CLASSES = 120, 5


def class_figures(wanted: np.ndarray, found: np.ndarray, weights: np.ndarray, averages: list[str]) -> list[float]:
    """Precision, recall and F1, for each average in turn."""
    return [figure for average in averages for figure in metrics.precision_recall_fscore_support(
        wanted, found, average=average, sample_weight=weights, zero_division=0)[:3]]


def areas(wanted: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> list[float]:
    return [area(wanted, scores, sample_weight=weights)
            for area in (metrics.roc_auc_score, metrics.average_precision_score)]


def main() -> None:
    random = np.random.default_rng(0)
    ids = random.choice(CLASSES, COUNT, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    one_hot = np.eye(CLASSES)[ids]
    logits = (random.normal(size=one_hot.shape) + one_hot).astype(np.float32)
    # In tenths, scores tie, and those that differ fall in different bins.
    scores = logits.round(1)
    tags = (scores + random.normal(size=scores.shape) > 0.5).astype(np.float32)
    weights = random.uniform(0, 2, COUNT).astype(np.float32)
    log_p = torch.from_numpy(logits).double().log_softmax(1)
    averages = ["micro", "macro", "weighted"]
    exact = weights.astype(np.float64)
    tensors = {
        "ids": ids, "logits": logits, "tags": tags, "scores": scores, "weights": weights,
        "first_tags": tags[:, 0].copy(), "first_scores": scores[:, 0].copy(),
        "binary": class_figures(tags[:, 0], scores[:, 0] > 0, exact, ["binary"]),
        "binary_areas": areas(tags[:, 0], scores[:, 0], exact),
        "multi_label": class_figures(tags, scores > 0, exact, averages),
        "multi_label_areas": areas(tags, scores, exact),
        "classes": class_figures(ids, logits.argmax(1), exact, averages),
        "class_areas": areas(one_hot, log_p.numpy(), exact),
        "top_2": [metrics.top_k_accuracy_score(ids, logits, k=2, sample_weight=exact)],
        "confusion": metrics.confusion_matrix(ids, logits.argmax(1), sample_weight=exact),
        "perplexity": [torch.nn.functional.nll_loss(log_p, torch.from_numpy(ids)).exp().item()],
    }
    save_file({name: np.asarray(value) for name, value in tensors.items()},
              Path(__file__).parent / "expected_metrics.safetensors")


if __name__ == "__main__":
    main()
