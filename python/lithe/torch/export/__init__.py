"""Gets a graph from PyTorch, with everything that the graph assumes about sizes."""
