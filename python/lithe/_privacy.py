"""What Python adds to private training: a batch is a nest, whose parts the loss may take as separate parameters."""

from collections.abc import Callable, Sequence

from lithe import nest
from lithe._generated import privacy
from lithe._generated.optimizers import Optimizer
from lithe.control_flow import _flatten, _spread
from lithe.errors import ArgumentTypeError
from lithe.exprs import Expr
from lithe.nn._module import Module
from lithe.typing import Nest, Operand
from lithe.variables import Variable


class PrivateTraining(privacy.PrivateTraining):
    """DP-SGD, with any optimiser.

    Make it outside the traced function, and add it to the checkpoint: its variables count the privacy that is spent.
    """

    def minimize(  # type: ignore[override]
        self,
        optimizer: Optimizer,
        batch: Nest,
        loss: Callable[..., Operand],
        model: Module | None = None,
        variables: Sequence[Variable] | None = None,
    ) -> Expr:
        """Traces one step for `model`, or for a list of `variables`. `loss` gives a scalar from one row of `batch`.

        It clips the gradient of each example, adds noise to their sum, and gives that, over `batch_size`, to the
        optimiser. An example whose gradient is not finite counts as zeros. It returns the loss of each example, which
        is not private.
        """
        if (model is None) == (variables is None):
            raise ArgumentTypeError("minimize takes either a model or a list of variables")
        leaves, tree = _flatten(batch)
        trained = variables if model is None else model
        step: Callable[..., Expr] = super().minimize
        return step(optimizer, leaves, lambda row: _spread(loss, nest.unflatten(tree, row)), trained)
