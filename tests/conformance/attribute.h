// The JSON of the reference cases.

#ifndef LITHE_TESTS_CONFORMANCE_ATTRIBUTE_H_
#define LITHE_TESTS_CONFORMANCE_ATTRIBUTE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "lithe/dtype.h"
#include "lithe/nn_ops.h"
#include "nlohmann/json_fwd.hpp"

namespace lithe::conformance {

// A part of a file of cases, such as `attrs["adam"]["beta_1"]`. One that is
// missing or of another type throws, which fails the case.
class Attribute {
 public:
  explicit Attribute(const nlohmann::json& json) : json_(&json) {}

  Attribute operator[](const std::string& name) const;
  bool Has(const std::string& name) const;
  std::vector<std::string> Names() const;
  std::vector<Attribute> Items() const;

  bool IsNull() const;
  bool IsList() const;
  bool IsString() const;

  bool Bool() const;
  int Int() const;
  double Float() const;
  std::string String() const;
  // "float32" and the like.
  DType Type() const;
  // "valid", "same" or "causal".
  Padding PaddingKind() const;
  template <typename T = int64_t>
  std::vector<T> Ints() const {
    std::vector<T> numbers;
    for (const Attribute& item : Items()) numbers.push_back(item.Int());
    return numbers;
  }

 private:
  const nlohmann::json* json_;
};

// A parsed file, which owns its attributes. It throws if it cannot be read.
class Document {
 public:
  explicit Document(const std::string& path);
  Attribute root() const { return Attribute(*json_); }

 private:
  std::shared_ptr<const nlohmann::json> json_;
};

}  // namespace lithe::conformance

#endif  // LITHE_TESTS_CONFORMANCE_ATTRIBUTE_H_
