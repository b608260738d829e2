#include "tests/conformance/registry.h"

namespace lithe::conformance {

static Programs& Registry() {
  static Programs* const programs = new Programs;
  return *programs;
}

Registration::Registration(Programs programs) { Registry().merge(programs); }

const Program* FindProgram(const std::string& op) {
  auto found = Registry().find(op);
  return found == Registry().end() ? nullptr : &found->second;
}

std::vector<Expr> Inputs::All() const {
  std::vector<Expr> all;
  for (size_t i = 0; i < size(); ++i) all.push_back((*this)[i]);
  return all;
}

}  // namespace lithe::conformance
