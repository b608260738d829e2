"""Converted models on ragged batches, and in private steps."""

import copy

import numpy as np
import pytest
import torch
import transformers

import lithe
import lithe.torch

ROWS = [[3, 1, 4, 1, 5], [9], [2, 6, 5]]
IDS = lithe.RaggedTensorSpec(["batch", lithe.Ragged("length")], "int64")


class Tagger(torch.nn.Module):
    """Its table is tied to its output layer."""

    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(40, 16)
        self.conv = torch.nn.Conv1d(16, 16, 3, padding=1)
        self.lstm = torch.nn.LSTM(16, 16, batch_first=True)
        self.norm = torch.nn.LayerNorm(16)

    def forward(self, ids):
        x = self.conv(self.table(ids).transpose(1, 2)).transpose(1, 2)
        return self.norm(self.lstm(x)[0]) @ self.table.weight.T


def test_ragged_gives_the_padded_results_in_the_models_own_structure():
    config = transformers.BertConfig(
        vocab_size=10, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8, num_labels=10
    )
    module = transformers.BertForTokenClassification(config).eval()
    model = lithe.torch.convert(module)

    @lithe.function(input_signature=[IDS], mode="inference")
    def run(ids):
        output = model.ragged(input_ids=ids, labels=ids, return_dict=True)
        return output.logits, output.loss

    logits, losses = run(lithe.RaggedTensor.from_list(ROWS, "int64"))
    padded = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in ROWS], batch_first=True)
    expected = module(input_ids=padded, attention_mask=padded > 0).logits.detach()
    np.testing.assert_allclose(logits.values, expected[padded > 0], atol=1e-6)
    each = [torch.nn.functional.cross_entropy(x[: len(row)], torch.tensor(row)) for x, row in zip(expected, ROWS)]
    np.testing.assert_allclose(losses, each, rtol=1e-5)


def test_batch_norm_in_training_is_refused_for_one_example():
    model = lithe.torch.convert(torch.nn.Sequential(torch.nn.BatchNorm1d(2)))
    signature = [lithe.TensorSpec(["batch", 2, 5])]
    x = np.ones((3, 2, 5), np.float32)
    with pytest.raises(lithe.Error, match="needs the whole batch"):
        lithe.function(model.ragged, input_signature=signature, mode="training")(x)
    np.testing.assert_allclose(lithe.function(model.ragged, input_signature=signature, mode="inference")(x), x, 1e-4)


def test_a_private_step_clips_as_a_loop_in_pytorch_does():
    torch.manual_seed(0)
    module = Tagger()
    model, sgd = lithe.torch.convert(module), lithe.Sgd(learning_rate=1)
    privacy = lithe.PrivateTraining(example_count=9, batch_size=2, clip_norm=0.5, noise_multiplier=0)

    @lithe.function(input_signature=[IDS], mode="training")
    def step(ids):
        return privacy.minimize(sgd, ids, lambda x: lithe.sparse_cross_entropy(x[None], model(x[None])), model)

    step(lithe.RaggedTensor.from_list(ROWS, "int64"))
    expected = copy.deepcopy(module).requires_grad_(False)
    for row in map(torch.tensor, ROWS):
        module.zero_grad()
        torch.nn.functional.cross_entropy(module(row[None])[0], row).backward()
        assert torch.nn.utils.clip_grad_norm_(module.parameters(), 0.5) > 0.5
        for weight, source in zip(expected.parameters(), module.parameters()):
            weight -= source.grad / 2
    for name, weight in expected.named_parameters():
        np.testing.assert_allclose(model.named_parameters()[name].numpy(), weight, atol=1e-6, err_msg=name)
