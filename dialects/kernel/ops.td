include "dialects/lithe/base.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::lithe::kernel";
  let summary = "Fused loops, and the buffers that they run on";
  let dependentDialects = ["::lithe::ir::LitheDialect"];
}

def Kernel_ReleaseOp : Op<Kernel_Dialect, "release"> {
  let summary = "Gives up one reference to a buffer";
  let arguments = (ins Lithe_Value:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}
