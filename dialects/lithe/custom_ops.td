include "dialects/lithe/base.td"

def Lithe_CustomCallOp : Lithe_Op<"custom_call", [Pure, Lithe_Hosted,
    Lithe_Costly, Lithe_Serial]> {
  let summary = "Calls a user's C function, which fills the results";
  let description = [{
    `callee` is a C identifier, and names a lithe_op_function (see c_op.h). If
    that fails, so does the call, with a message that starts with `where`. A
    gradient must go around the op, by a custom_gradient.

    The message ends with `note`, which may show inputs as that of a check does.
    The last `hidden` inputs are only for that, and the function never sees them.
  }];
  let arguments = (ins Variadic<Lithe_Tensor>:$inputs, StrAttr:$callee,
                       StrAttr:$where, OptionalAttr<StrAttr>:$note,
                       OptionalAttr<I64Attr>:$hidden);
  let results = (outs Variadic<Lithe_Tensor>:$results);
  let assemblyFormat = Typed<"$callee `(` $inputs `)` $where">.format;
}
