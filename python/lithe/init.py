"""Initial values for weights. One of your own is a function from a `Request` to an array."""

from lithe._generated.all_init import *  # noqa: F403
