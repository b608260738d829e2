#include "learn.h"
#include "model.h"

int main() {
  const absl::StatusOr<lithe::Function> step = TraceStep();
  if (!step.ok()) return ExitCode(step.status());
  return ExitCode(Learn([&](const lithe::Fields& batch) {
    return step->Call<std::vector<lithe::Value>>(batch);
  }));
}
