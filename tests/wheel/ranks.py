"""Run by mpirun: each rank must see the others."""

import lithe

with lithe.MpiJob():
    assert lithe.rank_count() == 2
    assert lithe.on_any_rank(lithe.this_rank() == 1)
