#include "tests/conformance/run_case.h"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "lithe/gradients.h"
#include "lithe/status_macros.h"
#include "tests/conformance/ahead_of_time.h"
#include "tests/conformance/compare.h"
#include "tests/conformance/registry.h"

namespace lithe::conformance {
namespace {

absl::Status Failure(const std::string& message) {
  return absl::UnknownError(message);
}

Spec ReadSpec(const Attribute& argument) {
  std::string kind = argument["kind"].String();
  size_t ragged_rank = kind == "ragged" ? argument["ragged_rank"].Int() : 0;
  std::vector<Dim> dims;
  for (const Attribute& dim : argument["shape"].Items()) {
    if (!dims.empty() && dims.size() <= ragged_rank) {
      dims.push_back(dim.IsNull() ? Dim(Ragged) : Ragged(dim.String()));
    } else if (dim.IsString()) {
      dims.push_back(dim.String());
    } else {
      dims.push_back(dim.IsNull() ? Dim(None) : Dim(dim.Int()));
    }
  }
  std::string name = argument["name"].String();
  DType dtype = argument["dtype"].Type();
  if (kind == "dense") return TensorSpec(name, dtype, dims);
  if (kind == "ragged") return RaggedTensorSpec(name, dtype, dims);
  if (kind == "tensor_array") return TensorArraySpec(name, dtype, dims);
  throw std::runtime_error("unknown kind \"" + kind + "\"");
}

// A spec that both fit. Only an array keeps static dims: those of a tensor can
// be checked when the call runs, but those of elements are part of the type.
Spec Widen(const Spec& lhs, const Spec& rhs) {
  std::vector<Dim> dims = lhs.dims();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    bool keep = dims[axis].is_ragged() ||
                (lhs.kind() == Spec::Kind::kTensorArray && axis > 0 &&
                 dims[axis] == rhs.dims().at(axis));
    if (!keep) dims[axis] = None;
  }
  return Spec(lhs.kind(), "", lhs.dtype(), dims);
}

// One case. Its function takes the inputs, then a cotangent for each float
// output if the case has any. It returns the outputs, then the gradients.
class Case {
 public:
  Case(const Attribute& description, const Tensors& tensors)
      : description_(description),
        tensors_(tensors),
        calls_(description["calls"].Items()) {}

  absl::Status Run(const TraceOptions& options, bool ahead_of_time) {
    if (calls_.empty()) return Failure("the case has no calls");
    LITHE_ASSIGN_OR_RETURN(Function function, TraceCase(options));
    for (const std::string& name : description_["weights"].Names()) {
      LITHE_RETURN_IF_ERROR(
          Weight(name).Assign(ReadTensor(description_["weights"][name])));
    }
    Caller call = [&](const std::vector<Value>& arguments) {
      return function.Call<std::vector<Value>>(arguments);
    };
    if (ahead_of_time) {
      LITHE_ASSIGN_OR_RETURN(call, CompileAheadOfTime(function));
    }
    for (size_t i = 0; i < calls_.size(); ++i) {
      auto results = call(Arguments(calls_[i]));
      absl::Status status =
          results.ok() ? Check(calls_[i], *results) : results.status();
      if (status.ok()) continue;
      return Failure("call " + std::to_string(i) + ": " +
                     std::string(status.message()));
    }
    if (function.trace_count() > 1 || function.compile_count() > 1) {
      return Failure("it was traced or compiled more than once");
    }
    return absl::OkStatus();
  }

 private:
  const Tensor& ReadTensor(const Attribute& key) const {
    auto found = tensors_.find(key.String());
    if (found != tensors_.end()) return found->second;
    throw std::runtime_error("there is no tensor \"" + key.String() + "\"");
  }

  Value ReadValue(const Attribute& value) const {
    if (value.IsString()) return ReadTensor(value);
    std::vector<Tensor> tensors;
    bool is_array = value.Has("elements");
    for (const Attribute& key :
         value[is_array ? "elements" : "row_splits"].Items()) {
      tensors.push_back(ReadTensor(key));
    }
    if (is_array) return tensors;
    std::vector<RaggedTensor::Partition> partitions;
    for (const Tensor& splits : tensors) partitions.push_back({{}, splits});
    partitions.at(0).uniform_dims = {tensors[0].size() - 1};
    auto ragged =
        RaggedTensor::FromPartitions(ReadTensor(value["values"]), partitions);
    if (!ragged.ok()) throw std::runtime_error(ragged.status().ToString());
    return *ragged;
  }

  const Variable& Weight(const std::string& name) const {
    auto found = outcome_->weights.find(name);
    if (found != outcome_->weights.end()) return found->second;
    throw std::runtime_error("the program has no weight \"" + name + "\"");
  }

  // For each output with a cotangent, a spec that those of all calls fit.
  std::map<size_t, Spec> CotangentSpecs() const {
    std::map<size_t, Spec> specs;
    for (const Attribute& call : calls_) {
      if (!call.Has("cotangents")) continue;
      std::vector<Attribute> cotangents = call["cotangents"].Items();
      for (size_t i = 0; i < cotangents.size(); ++i) {
        if (cotangents[i].IsNull()) continue;
        Value example = ReadValue(cotangents[i]);
        // An empty array does not show the rank of its elements.
        if (example.array() && example.array()->empty()) continue;
        Spec& spec = specs.try_emplace(i, example.ToSpec()).first->second;
        spec = Widen(spec, example.ToSpec());
      }
    }
    return specs;
  }

  absl::StatusOr<Function> TraceCase(const TraceOptions& options) {
    std::string op = description_["op"].String();
    const Program* program = FindProgram(op);
    if (program == nullptr) return Failure("there is no program for " + op);
    Signature signature;
    for (const Attribute& argument : description_["signature"].Items()) {
      signature.push_back(ReadSpec(argument));
    }
    const size_t inputs = signature.size();
    for (const auto& [output, spec] : CotangentSpecs()) {
      with_cotangents_.push_back(output);
      signature.push_back(spec);
    }
    auto body = [&](std::vector<AnyExpr> arguments) {
      std::vector<AnyExpr> cotangents(arguments.begin() + inputs,
                                      arguments.end());
      arguments.resize(inputs);
      outcome_ = (*program)(Inputs(arguments), description_["attrs"]);
      std::vector<AnyExpr> results = outcome_->outputs;
      for (const AnyExpr& gradient : TraceGradients(arguments, cotangents)) {
        results.push_back(gradient);
      }
      second_gradients_ = results.size();
      if (!calls_[0].Has("second_grads")) return results;
      for (const AnyExpr& second :
           TraceSecond(arguments, cotangents, results)) {
        results.push_back(second);
      }
      return results;
    };
    return Trace(signature, body, options);
  }

  // Also notes where among the results each gradient will be.
  std::vector<AnyExpr> TraceGradients(const std::vector<AnyExpr>& inputs,
                                      const std::vector<AnyExpr>& cotangents) {
    size_t position = outcome_->outputs.size();
    if (cotangents.empty()) {
      std::vector<AnyExpr> given;
      for (const auto& [name, gradient] : outcome_->weight_gradients) {
        weight_gradients_[name] = position++;
        given.push_back(gradient);
      }
      return given;
    }
    std::vector<GradientSource> sources;
    for (size_t i = 0; i < inputs.size(); ++i) {
      std::visit(
          [&](const auto& input) {
            if (!IsFloat(input.dtype())) return;
            input_gradients_[i] = position++;
            sources.push_back(input);
          },
          inputs[i]);
    }
    for (const auto& [name, weight] : outcome_->weights) {
      if (!weight.trainable()) continue;
      weight_gradients_[name] = position++;
      sources.emplace_back(std::in_place_type<Variable>, weight);
    }
    std::vector<AnyExpr> outputs;
    for (size_t i : with_cotangents_) {
      AnyExpr& output = outputs.emplace_back(outcome_->outputs.at(i));
      // The cases have cotangents for masked steps too.
      if (Expr* value = std::get_if<Expr>(&output))
        *value = value->WithMask({});
    }
    return VectorJacobianProduct(outputs, cotangents, sources);
  }

  // The gradient of half the squares of the inputs' gradients.
  std::vector<AnyExpr> TraceSecond(const std::vector<AnyExpr>& inputs,
                                   const std::vector<AnyExpr>& cotangents,
                                   const std::vector<AnyExpr>& results) const {
    std::vector<AnyExpr> first;
    std::vector<GradientSource> sources;
    for (const auto& [input, position] : input_gradients_) {
      first.emplace_back(std::get<Expr>(results[position]).WithMask({}));
      sources.emplace_back(std::get<Expr>(inputs[input]));
    }
    for (const AnyExpr& cotangent : cotangents) {
      sources.emplace_back(std::get<Expr>(cotangent));
    }
    return VectorJacobianProduct(first, first, sources);
  }

  std::vector<Value> Arguments(const Attribute& call) const {
    std::vector<Value> arguments;
    for (const Attribute& input : call["inputs"].Items()) {
      arguments.push_back(ReadValue(input));
    }
    // A call that checks no gradients needs only cotangents of the right shape.
    std::vector<Attribute> cotangents =
        call[call.Has("cotangents") ? "cotangents" : "outputs"].Items();
    for (size_t i : with_cotangents_) {
      arguments.push_back(ReadValue(cotangents.at(i)));
    }
    return arguments;
  }

  absl::Status Compare(const std::string& what, const Value& actual,
                       const Attribute& expected) const {
    std::string difference =
        Difference(actual, ReadValue(expected),
                   {description_["atol"].Float(), description_["rtol"].Float(),
                    outcome_->any_integer_width});
    if (difference.empty()) return absl::OkStatus();
    return Failure(what + ": " + difference);
  }

  template <typename Key>
  absl::Status CompareGradient(const std::string& of,
                               const std::map<Key, size_t>& positions,
                               const Key& key,
                               const std::vector<Value>& results,
                               const Attribute& expected) const {
    auto found = positions.find(key);
    if (found == positions.end()) return Failure("no gradient of " + of);
    return Compare("gradient of " + of, results[found->second], expected);
  }

  absl::Status Check(const Attribute& call,
                     const std::vector<Value>& results) const {
    std::vector<Attribute> outputs = call["outputs"].Items();
    if (outputs.size() != outcome_->outputs.size()) {
      return Failure("there are " + std::to_string(outcome_->outputs.size()) +
                     " outputs, expected " + std::to_string(outputs.size()));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      LITHE_RETURN_IF_ERROR(
          Compare("output " + std::to_string(i), results[i], outputs[i]));
    }
    if (call.Has("input_grads")) {
      std::vector<Attribute> expected = call["input_grads"].Items();
      for (size_t i = 0; i < expected.size(); ++i) {
        if (expected[i].IsNull()) continue;
        LITHE_RETURN_IF_ERROR(CompareGradient("input " + std::to_string(i),
                                              input_gradients_, i, results,
                                              expected[i]));
      }
    }
    if (call.Has("second_grads")) {
      size_t position = second_gradients_;
      for (const Attribute& expected : call["second_grads"].Items()) {
        const std::string number = std::to_string(position - second_gradients_);
        LITHE_RETURN_IF_ERROR(Compare("second derivative " + number,
                                      results.at(position++), expected));
      }
    }
    if (call.Has("weight_grads")) {
      for (const std::string& name : call["weight_grads"].Names()) {
        LITHE_RETURN_IF_ERROR(CompareGradient(name, weight_gradients_, name,
                                              results,
                                              call["weight_grads"][name]));
      }
    }
    if (call.Has("weights_after")) {
      for (const std::string& name : call["weights_after"].Names()) {
        LITHE_RETURN_IF_ERROR(Compare("weight " + name, Weight(name).Read(),
                                      call["weights_after"][name]));
      }
    }
    return absl::OkStatus();
  }

  Attribute description_;
  const Tensors& tensors_;
  std::vector<Attribute> calls_;

  std::optional<Outcome> outcome_;
  std::vector<size_t> with_cotangents_;
  // Positions among the function's results.
  std::map<size_t, size_t> input_gradients_;
  std::map<std::string, size_t> weight_gradients_;
  size_t second_gradients_ = 0;
};

}  // namespace

absl::Status RunCase(const Attribute& description, const Tensors& tensors,
                     const TraceOptions& options, bool ahead_of_time) {
  try {
    return Case(description, tensors).Run(options, ahead_of_time);
  } catch (const std::exception& error) {
    return Failure(std::string("cannot run the case: ") + error.what());
  }
}

}  // namespace lithe::conformance
