"""Modules, which name and own a model's variables, and layers."""

from lithe import _advice
from lithe._generated.all_nn import *  # noqa: F403
from lithe.nn._containers import ModuleList as ModuleList
from lithe.nn._containers import Sequential as Sequential
from lithe.nn._recurrent import Bidirectional as Bidirectional
from lithe.nn._recurrent import Gru as Gru
from lithe.nn._recurrent import Lstm as Lstm
from lithe.nn._recurrent import Rnn as Rnn
from lithe.nn._recurrent import SimpleRnn as SimpleRnn

globals()["__getattr__"] = _advice.missing_from(__name__)
