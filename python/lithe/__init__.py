"""Lithe compiles training steps for CPUs."""
