#include "lithe/value.h"

#include <ostream>

#include "runtime/values/errors.h"
#include "runtime/values/format.h"

namespace lithe {

DType Value::dtype() const {
  return std::visit([](const auto& held) { return held.dtype(); }, value_);
}

Spec Value::ToSpec(std::string name) const {
  std::vector<Dim> dims;
  auto add = [&](ShapeView shape, const Dim& varying) {
    for (int64_t dim : shape) dims.push_back(dim < 0 ? varying : Dim(dim));
  };
  if (tensor()) add(tensor()->shape(), None);
  if (ragged()) add(ragged()->shape(), Ragged);
  if (array()) add(array()->ElementShape(), None);
  return Spec(kind(), std::move(name), dtype(), std::move(dims));
}

std::string Value::TypeString() const {
  return std::visit([](const auto& held) { return held.TypeString(); }, value_);
}

std::string Value::ToString() const {
  return std::visit([](const auto& held) { return held.ToString(); }, value_);
}

absl::Status Value::WrongKind(Spec::Kind wanted) const {
  constexpr const char* kNames[] = {"Tensor", "RaggedTensor", "TensorArray"};
  return internal::Invalid("expected a ", kNames[static_cast<int>(wanted)],
                           ", but the value is the ",
                           kNames[static_cast<int>(kind())], " ", TypeString());
}

Fields::Fields(std::initializer_list<Field> fields) {
  for (const Field& field : fields) Set(field.name, field.value);
}

Fields& Fields::Set(std::string name, Value value) {
  auto field = std::ranges::find(fields_, name, &Field::name);
  if (field == fields_.end()) {
    fields_.push_back({std::move(name), std::move(value)});
  } else {
    field->value = std::move(value);
  }
  return *this;
}

bool Fields::Erase(std::string_view name) {
  return std::erase_if(fields_, [&](const Field& field) {
           return field.name == name;
         }) > 0;
}

const Value* Fields::Find(std::string_view name) const {
  auto field = std::ranges::find(fields_, name, &Field::name);
  return field == fields_.end() ? nullptr : &field->value;
}

absl::Status Fields::Missing(std::string_view name) const {
  std::string names = internal::FormatItems(size(), false, [&](int64_t i) {
    return absl::StrCat("\"", fields_[i].name, "\"");
  });
  return absl::NotFoundError(
      absl::StrCat("there is no field \"", std::string(name), "\"; ",
                   empty() ? "there are none" : "the fields are ", names));
}

std::string Fields::ToString() const {
  auto item = [&](int64_t i) {
    return absl::StrCat(fields_[i].name, ": ", fields_[i].value.ToString());
  };
  return absl::StrCat("{", internal::FormatItems(size(), false, item), "}");
}

std::ostream& operator<<(std::ostream& out, const Value& value) {
  return out << value.TypeString() << " " << value.ToString();
}

std::ostream& operator<<(std::ostream& out, const Fields& fields) {
  return out << fields.ToString();
}

}  // namespace lithe
