// Runs any of the compiler's passes on MLIR text.

#include "compiler/pipeline.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char** argv) {
  lithe::RegisterPasses();
  mlir::DialectRegistry registry;
  lithe::RegisterDialects(registry);
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Lithe's pass driver\n", registry));
}
