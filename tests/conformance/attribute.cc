#include "tests/conformance/attribute.h"

#include <fstream>
#include <stdexcept>

#include "nlohmann/json.hpp"

namespace lithe::conformance {

Attribute Attribute::operator[](const std::string& name) const {
  return Attribute(json_->at(name));
}

std::vector<Attribute> Attribute::Items() const {
  const auto& items = json_->get_ref<const nlohmann::json::array_t&>();
  return std::vector<Attribute>(items.begin(), items.end());
}

std::vector<std::string> Attribute::Names() const {
  std::vector<std::string> names;
  for (const auto& item : json_->items()) names.push_back(item.key());
  return names;
}

bool Attribute::Has(const std::string& name) const {
  return json_->contains(name);
}
bool Attribute::IsNull() const { return json_->is_null(); }
bool Attribute::IsList() const { return json_->is_array(); }
bool Attribute::IsString() const { return json_->is_string(); }
bool Attribute::Bool() const { return json_->get<bool>(); }
int Attribute::Int() const { return json_->get<int>(); }
double Attribute::Float() const { return json_->get<double>(); }
std::string Attribute::String() const { return json_->get<std::string>(); }

DType Attribute::Type() const {
  std::string name = String();
  if (name == "float32") return kFloat32;
  if (name == "float64") return kFloat64;
  if (name == "int32") return kInt32;
  if (name == "int64") return kInt64;
  if (name == "bool") return kBool;
  throw std::runtime_error("unknown dtype \"" + name + "\"");
}

Padding Attribute::PaddingKind() const {
  const std::string name = String();
  if (name == "valid") return Padding::kValid;
  if (name == "same") return Padding::kSame;
  if (name == "causal") return Padding::kCausal;
  throw std::runtime_error("unknown padding \"" + name + "\"");
}

Document::Document(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot open " + path);
  json_ = std::make_shared<nlohmann::json>(nlohmann::json::parse(file));
}

}  // namespace lithe::conformance
