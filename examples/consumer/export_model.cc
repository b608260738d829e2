// lithe_add_library runs this with the path of the file to write.

#include "learn.h"
#include "lithe/export.h"
#include "model.h"

int main(int argc, char** argv) {
  if (argc != 2)
    return ExitCode(absl::UnknownError("usage: export_model FILE"));
  const absl::StatusOr<lithe::Function> step = TraceStep();
  if (!step.ok()) return ExitCode(step.status());
  return ExitCode(lithe::Export({{"step", *step}}, argv[1]));
}
