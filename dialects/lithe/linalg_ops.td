include "dialects/lithe/base.td"

// Ops on stacks of float matrices, `[batch..., rows, columns]`. All operands
// and results of one have the same batch dims. None fails: a factorisation
// reports what it found, and whoever emits it checks that.

class Lithe_MatrixOp<string mnemonic, code parameters = "",
                     list<Trait> traits = []>
    : Lithe_Op<mnemonic, !listconcat(
          [Pure, Lithe_Costly, Lithe_Routine<mnemonic, parameters>], traits)> {
  let assemblyFormat = Typed<"operands">.format;
}

defvar Lithe_AlongMatrices = Lithe_KeepsApartIf<"axis < getType().Rank() - 2">;

def Lithe_CholeskyOp : Lithe_MatrixOp<"cholesky"> {
  let summary = "The lower triangular factor with factor factorᵀ = input";
  let description = [{
    It reads the lower triangle. `failure` is an i64 for each matrix: 0, or the
    order of the first leading minor that is not positive definite.
  }];
  let arguments = (ins Lithe_Tensor:$input);
  let results = (outs Lithe_Tensor:$factor, Lithe_Tensor:$failure);
}

def Lithe_CholeskyGradOp : Lithe_MatrixOp<"cholesky_grad", "",
    [Lithe_AlongMatrices]> {
  let summary = "The symmetric cotangent of the input of a cholesky";
  let description = "It reads the lower triangle of each operand.";
  let arguments = (ins Lithe_Tensor:$factor, Lithe_Tensor:$cotangent);
  let results = (outs Lithe_Tensor:$result);
}

def Lithe_TriangularSolveOp : Lithe_MatrixOp<"triangular_solve",
    "getUpper(), getTransposed(), getUnitDiagonal()", [Lithe_AlongMatrices]> {
  let summary = "The x with matrix x = rhs, or matrixᵀ x = rhs if `transposed`";
  let description = "It reads the lower or the `upper` triangle of `matrix`.";
  let arguments = (ins Lithe_Tensor:$matrix, Lithe_Tensor:$rhs, UnitAttr:$upper,
                       UnitAttr:$transposed, UnitAttr:$unit_diagonal);
  let results = (outs Lithe_Tensor:$result);
}

def Lithe_LuOp : Lithe_MatrixOp<"lu", "", [Lithe_NoGradient]> {
  let summary = "Elimination with row swaps: swapped input = L U";
  let description = [{
    `factors` holds U, and L below its diagonal of ones. Step i swaps rows i and
    swaps[i], an i64. For each matrix, `sign` is that of the permutation, and
    the i1 `singular` is whether a pivot is no more than its rounding error.
    Gradients go around it; see lu_solve.
  }];
  let arguments = (ins Lithe_Tensor:$input);
  let results = (outs Lithe_Tensor:$factors, Lithe_Tensor:$swaps,
                      Lithe_Tensor:$sign, Lithe_Tensor:$singular);
}

def Lithe_LuSolveOp : Lithe_MatrixOp<"lu_solve", "getTransposed()"> {
  let summary = "The x with matrix x = rhs, or matrixᵀ x = rhs if `transposed`";
  let description = [{
    It works with `factors` and `swaps`, from the lu of `matrix`. That one is
    not read, and is there to take the gradient.
  }];
  let arguments = (ins Lithe_Tensor:$matrix, Lithe_Tensor:$factors,
                       Lithe_Tensor:$swaps, Lithe_Tensor:$rhs,
                       UnitAttr:$transposed);
  let results = (outs Lithe_Tensor:$result);
}

// In the rest, a matrix with a NaN or an infinity gives only NaN.

def Lithe_QrOp : Lithe_MatrixOp<"qr"> {
  let summary = "input = q r, with orthonormal columns and an upper triangle";
  let description = "Of `[m, n]`, q is `[m, min(m, n)]` or `[m, m]`.";
  let arguments = (ins Lithe_Tensor:$input);
  let results = (outs Lithe_Tensor:$q, Lithe_Tensor:$r);
}

def Lithe_EighOp : Lithe_MatrixOp<"eigh", "(*this)->getNumResults()"> {
  let summary = "Ascending eigenvalues, and eigenvectors in columns";
  let description = [{
    It reads the lower triangle of a symmetric matrix. The largest element of
    each vector is positive.
  }];
  let arguments = (ins Lithe_Tensor:$input);
  let results = (outs Lithe_Tensor:$values, Optional<Lithe_Tensor>:$vectors);
}

def Lithe_SvdOp : Lithe_MatrixOp<"svd", "(*this)->getNumResults()"> {
  let summary = "input = u diag(values) vᵀ, with descending values";
  let description = [{
    `vectors` is nothing, or u and v. Of `[m, n]`, they are `[m, k]` and
    `[n, k]` with k = min(m, n), or else square. The largest element of each
    column of u is positive.
  }];
  let arguments = (ins Lithe_Tensor:$input);
  let results = (outs Lithe_Tensor:$values, Variadic<Lithe_Tensor>:$vectors);
}
