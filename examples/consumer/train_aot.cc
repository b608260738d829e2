#include "classifier.h"
#include "learn.h"
#include "lithe/library.h"

int main() {
  const auto instance = lithe::Instance::Create(classifier_library);
  if (!instance.ok()) return ExitCode(instance.status());
  return ExitCode(Learn([&](const lithe::Fields& batch) {
    return instance->Call("step", batch);
  }));
}
