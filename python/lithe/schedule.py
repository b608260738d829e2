"""Factors on the learning rate. One of your own is a function of the traced number of updates so far."""

from lithe._generated.all_schedule import *  # noqa: F403
