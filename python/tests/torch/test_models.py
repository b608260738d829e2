"""Small models with random weights, as their users write them."""

import pytest
import torch
import transformers
from agreement import check
from torch import nn

TEXT = [(3, 7), (1, 1), (2, 12)]
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 24}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_bert_with_a_mask():
    config = transformers.BertConfig(
        vocab_size=30, max_position_embeddings=16, hidden_dropout_prob=0, attention_probs_dropout_prob=0, **SMALL
    )
    calls = [
        [
            torch.randint(30, size),
            (torch.arange(size[1]) <= torch.arange(size[0])[:, None] * 3).long(),
            torch.randint(2, size),
        ]
        for size in TEXT
    ]
    check(
        transformers.BertForTokenClassification(config),
        [["batch", "length"]] * 3,
        calls,
        names=["input_ids", "attention_mask", "labels"],
    )


def test_llama_with_its_cache():
    config = transformers.LlamaConfig(vocab_size=30, num_key_value_heads=2, tie_word_embeddings=True, **SMALL)
    check(transformers.LlamaForCausalLM(config), [["batch", "length"]], [[torch.randint(30, size)] for size in TEXT])


def test_experts_and_a_sliding_window():
    config = transformers.MixtralConfig(
        vocab_size=30, num_key_value_heads=2, num_local_experts=3, sliding_window=4, **SMALL
    )
    check(transformers.MixtralForCausalLM(config), [["batch", "length"]], [[torch.randint(30, size)] for size in TEXT])


def test_resnet():
    config = transformers.ResNetConfig(layer_type="basic", depths=[1, 1], hidden_sizes=[4, 8], embedding_size=4)
    calls = [[torch.randn(n, 3, h, w)] for n, h, w in [(2, 33, 20), (1, 16, 40)]]
    check(transformers.ResNetForImageClassification(config), [["batch", 3, "height", "width"]], calls, tolerance=1e-3)


@pytest.mark.parametrize("mode", ["training", "inference"])
def test_pytorchs_own_transformer(mode):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = nn.Transformer(8, 2, 1, 1, 16, dropout=0, batch_first=True)

        def forward(self, source, target):
            mask = self.net.generate_square_subsequent_mask(target.shape[1])
            padding = (source[..., 0] > 1) & (torch.arange(source.shape[1]) > 0)
            return self.net(source, target, tgt_mask=mask, src_key_padding_mask=padding)

    calls = [[torch.randn(n, s, 8), torch.randn(n, t, 8)] for n, s, t in [(3, 5, 4), (1, 1, 1)]]
    check(Model(), [["batch", "source", 8], ["batch", "target", 8]], calls, mode=mode)
