#include "python/bindings/adapters.h"

#include "lithe/custom_op.h"
#include "python/bindings/convert.h"

namespace lithe::python {
namespace {

// Gives access to a protected class.
struct ModuleAccess : nn::Module {
  using Module::Call;
};

}  // namespace

void Minimize(Optimizer& self, const Expr& loss, const nn::Module& model,
              const UpdateOptions& options, Location loc) {
  self.Minimize(loss, model, options, loc);
}

void AddBytes(StateList& self, std::string_view name, const Bytes& value,
              StateList::Loader<Bytes> loader) {
  self.AddBytes(name, value.data,
                [loader = std::move(loader)](const std::string& saved) {
                  return loader({saved});
                });
}

nn::ActivationFunction AsActivationFunction(
    std::function<Expr(const Expr&)> function) {
  return function ? nn::ActivationFunction(std::move(function))
                  : nn::ActivationFunction();
}

Loss AsLoss(std::function<Expr(const Expr&, const Expr&)> loss) {
  if (!loss) RaiseExpected("a function", nb::none());
  return {std::move(loss)};
}

ModelRef AsModelRef(nn::Module& module) {
  return {module, [&module](const std::vector<Expr>& inputs) {
            return CallPython<Expr>(
                [&] { return Helper("spreading")(Dump(&module)); }, inputs);
          }};
}

void CallModule(nn::Module& module, const std::function<Expr()>& body,
                Location loc) {
  ModuleAccess::Call call(module, loc);
  if (const Expr shown = body(); !shown.empty()) call.Return(shown);
}

absl::Status RegisterCustomOpAddress(const std::string& name, int64_t address) {
  return RegisterCustomOp(name, reinterpret_cast<lithe_op_function*>(address));
}

CellRnn::CellRnn(Module* parent, std::string name, nn::Cell& cell,
                 const nn::RnnOptions& options)
    : Recurrent(parent, std::move(name), options), cell_(cell) {
  Adopt("", cell);
}

LayerPair::LayerPair(Module* parent, std::string name, nn::Recurrent& forward,
                     nn::Recurrent& backward, nn::Merge merge)
    : BidirectionalBase(parent, std::move(name), merge),
      forward_(forward),
      backward_(backward) {
  Adopt("forward", forward);
  Adopt("backward", backward);
}

}  // namespace lithe::python
