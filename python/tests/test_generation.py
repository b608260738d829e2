"""The decode loop and the key-value cache, with models written in Python."""

import pytest

import lithe
from lithe import nn


@pytest.mark.parametrize("beam_width", [1, 3])
def test_a_cache_gives_what_the_whole_history_does(beam_width):
    embedding = nn.Embedding(rows=8, width=8)
    attention = nn.MultiHeadAttention(heads=2, key_heads=1, rotary={"base": 100}, window=3)

    def logits(tokens, cache=None):
        return 9 * attention(30 * embedding(tokens), causal=True, cache=cache)

    def cached(tokens, state):
        cache = lithe.KeyValueCache(tokens, state, capacity=9)
        return logits(tokens, cache), cache.state

    def uncached(tokens, state):
        history = lithe.concat([*state, tokens], axis=1)
        return logits(history), [history]

    @lithe.function(input_signature=[lithe.RaggedTensorSpec([None, lithe.Ragged()], "int32")], backend="interpreter")
    def both(prompts):
        return (lithe.generate(prompts, 5, cached, beam_width=beam_width, reorder=lithe.reorder_cache).tokens,
                lithe.generate(prompts, 5, uncached, beam_width=beam_width, changing=[(0, 1)]).tokens)

    fast, slow = (tokens.to_list() for tokens in both([[1, 7, 2], [5]]))
    assert fast == slow
    assert [len(row) for row in fast] == [5, 5]
