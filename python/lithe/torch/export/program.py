"""A traced graph, with what its placeholders stand for."""

import dataclasses
from typing import Any

import torch

from lithe.torch.export.watcher import Departure

# The key under which the placeholder of an argument holds its name for messages.
INPUT = "lithe_input"


@dataclasses.dataclass
class Program:
    graph: torch.fx.GraphModule
    # For each placeholder: the position of an input, the name of a parameter or a buffer, or a constant.
    sources: list[int | str | torch.Tensor]
    # What the code returned, with a slot for each of the graph's results.
    results: Any
    departures: list[Departure]
