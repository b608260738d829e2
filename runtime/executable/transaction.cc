#include "runtime/executable/transaction.h"

#include <cstdio>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "lithe/status_macros.h"
#include "runtime/call/call.h"
#include "runtime/call/views.h"
#include "runtime/executable/footprint.h"
#include "runtime/executable/job_variable.h"
#include "runtime/job/host_share.h"
#include "runtime/job/votes.h"
#include "runtime/memory/guarded_memory.h"
#include "runtime/services/arrays.h"
#include "runtime/system/quotas.h"
#include "runtime/system/system.h"

namespace lithe::core {
namespace {

using internal::TensorAccess;
using internal::VariableState;
using Kind = Spec::Kind;
using Stage = Observer::Stage;

// Arguments and variables that take less are within the ledger's margin.
constexpr int64_t kSmallestCharge = int64_t{1} << 20;

// Its data() is null if memory ran out.
Tensor GuardedTensor(DType dtype, ShapeView shape, int64_t bytes) {
  void* data = MapGuarded(bytes);
  if (data == nullptr) return Tensor();
  auto unmap = [bytes](void* block) { UnmapGuarded(block, bytes); };
  return TensorAccess::Wrap(dtype, shape, data,
                            std::shared_ptr<void>(data, unmap));
}

// A carrier's dims, less the final 0 and the first `skipped`.
ShapeView CarriedDims(const Tensor& carrier, int skipped) {
  return carrier.shape().subspan(skipped, carrier.rank() - 1 - skipped);
}

absl::StatusOr<RaggedTensor> BuildRagged(int ragged_rank, Tensor* leaves) {
  std::vector<RaggedTensor::Partition> partitions;
  for (int level = 0; level < ragged_rank; ++level) {
    ShapeView dims = CarriedDims(leaves[2 * level], level == 0 ? 0 : 1);
    partitions.push_back(
        {{dims.begin(), dims.end()}, std::move(leaves[2 * level + 1])});
  }
  return RaggedTensor::FromPartitions(std::move(leaves[2 * ragged_rank]),
                                      std::move(partitions));
}

std::string CountOf(size_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

// A function that trains has none, so that frozen weights are not held twice.
std::vector<SteadyVariable> SteadyVariables(
    absl::Span<const VariableUse> uses) {
  std::vector<SteadyVariable> steady;
  for (int64_t index = 0; index < std::ssize(uses); ++index) {
    const Variable& variable = uses[index].variable;
    if (uses[index].trainable) return {};
    if (uses[index].assigned || !IsFloat(variable.dtype()) ||
        variable.size() < internal::KeptCopies::kMinElements) {
      continue;
    }
    steady.push_back({&VariableState::Of(variable), index,
                      variable.size() * SizeOf(variable.dtype())});
  }
  return steady;
}

}  // namespace

Callee::Callee(Interface declared)
    : interface(std::move(declared)),
      signature(interface.signature),
      steady_variables(SteadyVariables(interface.variables)),
      job_variable(FindJobVariable(interface.variables)) {
  for (const Spec& spec : interface.signature) {
    has_array_argument |= spec.kind() == Kind::kTensorArray;
  }
  for (int result = 0; result < std::ssize(interface.results); ++result) {
    const Spec& spec = interface.results[result];
    has_array_result |= spec.kind() == Kind::kTensorArray;
    for (int leaf = 0; leaf + 1 < LeafCount(spec); ++leaf) {
      result_leaves.push_back({leaf % 2 == 0 ? kBool : kInt64, result});
    }
    result_leaves.push_back({spec.dtype(), result});
  }
  for (const VariableUse& use : interface.variables) {
    locks.push_back({&VariableState::Of(use.variable), use.assigned});
    variable_bytes += use.variable.size() * SizeOf(use.variable.dtype());
    assigns |= use.assigned;
  }
  locks = internal::InLockOrder(std::move(locks));
}

absl::Status Transaction::Misfit(const Fields* fields) const {
  if (!binder_.memory_error().ok()) return binder_.memory_error();
  const auto& [name, specs, results, variables] = callee_->interface;
  std::string text =
      absl::StrCat(name, name.empty() ? "" : ": ",
                   "the arguments do not fit the signature ", ToString(specs));
  if (arguments_.size() != specs.size()) {
    absl::StrAppend(&text, "\n  expected ", CountOf(specs.size(), "argument"),
                    ", got ", arguments_.size());
  }
  for (const std::string& fault : binder_.faults()) {
    absl::StrAppend(&text, "\n  ", fault);
  }
  Signature fitting;
  bool any_missing = false;
  for (size_t i = 0; i < std::max(specs.size(), arguments_.size()); ++i) {
    if (i < arguments_.size() && arguments_[i] != nullptr) {
      fitting.push_back(
          arguments_[i]->ToSpec(i < specs.size() ? specs[i].name() : ""));
      continue;
    }
    any_missing = true;
    absl::StrAppend(&text, "\n  ", internal::ArgumentLabel(specs, i),
                    ": expected ", specs[i].ToString(), ", but it is missing");
    if (fields != nullptr && specs[i].name().empty()) {
      text += "; it has no name, so it must be passed by position";
    }
  }
  if (fields != nullptr && any_missing) {
    fitting.clear();
    for (const auto& field : *fields) {
      fitting.push_back(field.value.ToSpec(field.name));
    }
  }
  absl::StrAppend(&text,
                  "\n  a signature that would fit them: ", ToString(fitting));
  return absl::InvalidArgumentError(text);
}

absl::Status Transaction::CheckTrainableFlags() const {
  for (const VariableUse& use : callee_->interface.variables) {
    if (!use.trainable || *use.trainable == use.variable.trainable()) continue;
    return absl::FailedPreconditionError(
        absl::StrCat("variable \"", use.variable.name(), "\" was ",
                     *use.trainable ? "frozen" : "made trainable",
                     " after this function was traced; trace it again"));
  }
  return absl::OkStatus();
}

// Leaves the call what the machine has beside its arguments and variables.
absl::Status Transaction::ChargeArguments() {
  int64_t held = callee_->variable_bytes + binder_.argument_bytes();
  if (held > MachineMemory() / 32) {
    held = callee_->variable_bytes + DistinctBytes(arguments_);
  }
  const int64_t room = RoomForACall(held);
  if (room < call_.heap.live_bytes()) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the arguments and variables of the call take ", held,
                     " bytes, which is past the memory limit of ",
                     MachineMemory(), ". Use a smaller batch or model"));
  }
  call_.heap.Charge(call_.heap.live_bytes() + call_.heap.available() - room);
  return absl::OkStatus();
}

inline Tensor Transaction::TryAllocate(DType dtype, ShapeView shape) {
  OtherMemory& other = call_.heap.other_memory();
  Tensor tensor = TensorAccess::TryAllocate(dtype, shape, other);
  if (tensor.data() == nullptr) [[unlikely]] {
    call_.heap.Trim();
    tensor = TensorAccess::TryAllocate(dtype, shape, other);
  }
  return tensor;
}

absl::StatusOr<Tensor> Transaction::TryClone(const Tensor& tensor) {
  Tensor copy = TryAllocate(tensor.dtype(), tensor.shape());
  if (copy.data() == nullptr) return internal::OutOfMemory(tensor.byte_size());
  internal::CopyBytes(copy.mutable_data(), tensor.data(), tensor.byte_size());
  return copy;
}

void* Transaction::AllocateTensor(DType dtype, ShapeView shape,
                                  Tensor& tensor) {
  call_.FailurePoint();
  int64_t bytes =
      call_.CheckedByteSize(SizeOf(dtype), shape.size(), shape.data());
  if (!call_.heap.Charge(bytes)) {
    call_.Fail([&] { return call_.NoMemory(bytes); });
  }
  tensor = call_.heap.guarded() ? GuardedTensor(dtype, shape, bytes)
                                : TryAllocate(dtype, shape);
  if (tensor.data() == nullptr) {
    call_.Fail([&] { return internal::OutOfMemory(bytes); });
  }
  return tensor.mutable_data();
}

void* Transaction::AllocateResult(int64_t index, int64_t rank,
                                  const int64_t* dims) {
  return AllocateTensor(callee_->result_leaves[index].dtype,
                        ShapeView(dims, rank), tensors_[index]);
}

void Transaction::SetArrayResult(int64_t index, void* array) {
  // Not a std::string, which a failure would leak.
  char where[32];
  std::snprintf(where, sizeof(where), "result %d",
                callee_->result_leaves[index].result);
  for (int64_t i = 0; i < ArraySize(&call_, array); ++i) {
    View element;
    PeekArray(&call_, array, i, where, element);
    void* data = AllocateTensor(DTypeOf(element.element), ShapeOf(element),
                                arrays_[index].emplace_back());
    internal::CopyBytes(data, element.data, BytesOf(element));
  }
}

void* Transaction::StageVariable(int64_t index) {
  VariableState& variable =
      VariableState::Of(callee_->interface.variables[index].variable);
  // The buffer belongs to the variable from now on, so only the ledger counts
  // it: whether a call fits its limit would otherwise depend on those before.
  call_.FailurePoint();
  if (variable.spare.data() == nullptr) {
    variable.spare = TryAllocate(variable.dtype, variable.shape);
  }
  int64_t bytes = variable.value.byte_size();
  void* data = variable.spare.mutable_data();
  if (data == nullptr) call_.Fail([&] { return internal::OutOfMemory(bytes); });
  if (call_.heap.guarded()) std::memset(data, kPoisonByte, bytes);
  staged_.push_back(&variable);
  return data;
}

// Builds the arrays and, in guard mode, moves each input next to a guard page.
void Transaction::PrepareInputs() {
  const IndexedSignature& signature = callee_->signature;
  View* leaves = binder_.leaves();
  for (size_t i = 0; callee_->has_array_argument && i < arguments_.size();
       ++i) {
    const TensorArray* array = arguments_[i]->array();
    if (array == nullptr) continue;
    void* handle =
        BuildArray(&call_, array->size(), [&](int64_t index, View& element) {
          Describe((*array)[index], element);
        });
    Describe(handle, handle, Element::kArray, {},
             leaves[signature.arguments[i].first_leaf + 1]);
  }
  for (int i = 0; call_.heap.guarded() && i < signature.leaf_count; ++i) {
    if (leaves[i].element == Element::kArray) continue;
    void* copy = call_.Allocate(BytesOf(leaves[i]));
    internal::CopyBytes(copy, leaves[i].data, BytesOf(leaves[i]));
    leaves[i].data = copy;
  }
}

absl::Status Transaction::Interpret() {
  std::vector<Value> inputs;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const TensorArray* array = arguments_[i]->array();
    int tensors = array ? 1 : LeafCount(callee_->interface.signature[i]);
    for (int j = 0; j < tensors; ++j) {
      const View& leaf = binder_.leaves()[inputs.size()];
      inputs.emplace_back(TensorAccess::Wrap(
          DTypeOf(leaf.element), ShapeOf(leaf), leaf.data, nullptr));
    }
    if (array != nullptr) inputs.emplace_back(*array);
  }
  const std::vector<VariableUse>& uses = callee_->interface.variables;
  std::vector<Tensor> variables;
  for (const VariableUse& use : uses) {
    variables.push_back(VariableState::Of(use.variable).value);
  }
  if (distributed()) variables[callee_->job_variable] = place_in_job_;
  Interpreter::Outcome outcome;
  outcome.assigned.resize(uses.size());
  outcome.memory_budget = call_.heap.available();
  for (const auto& leaf : callee_->result_leaves) {
    outcome.result_numbers.push_back(leaf.result);
  }
  LITHE_RETURN_IF_ERROR(callee_->interpreter->Run(inputs, variables, outcome));
  LITHE_RETURN_IF_ERROR(CheckCancelled());

  // Everything is copied, since it may share memory with inputs or variables.
  if (outcome.results.size() != callee_->result_leaves.size()) {
    return absl::InternalError("the interpreter gave the wrong result count");
  }
  for (size_t i = 0; i < outcome.results.size(); ++i) {
    if (const Tensor* tensor = outcome.results[i].tensor()) {
      LITHE_ASSIGN_OR_RETURN(tensors_[i], TryClone(*tensor));
    } else if (const TensorArray* array = outcome.results[i].array()) {
      for (const Tensor& each : *array) {
        LITHE_ASSIGN_OR_RETURN(arrays_.at(i).emplace_back(), TryClone(each));
      }
    }
  }
  for (size_t i = 0; i < uses.size(); ++i) {
    if (!outcome.assigned[i]) continue;
    const Tensor& value = *outcome.assigned[i];
    VariableState& variable = VariableState::Of(uses[i].variable);
    if (!uses[i].assigned || value.dtype() != variable.dtype ||
        value.shape() != variable.shape) {
      return absl::InternalError(
          absl::StrCat("the interpreter may not assign ", value.TypeString(),
                       " to variable \"", variable.name, "\""));
    }
    variable.spare = Tensor();
    LITHE_ASSIGN_OR_RETURN(variable.spare, TryClone(value));
    staged_.push_back(&variable);
  }
  return distributed() ? Vote(Motion::kCommit) : absl::OkStatus();
}

// Fails only if the code broke its contract.
absl::Status Transaction::BuildResults(absl::Span<Value> results) {
  int leaf = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    const Spec& spec = callee_->interface.results[i];
    if (tensors_[leaf].data() == nullptr) {
      return absl::InternalError(absl::StrCat("result ", i, " was never set"));
    }
    if (spec.kind() == Kind::kTensor) {
      results[i] = std::move(tensors_[leaf++]);
      continue;
    }
    if (spec.kind() == Kind::kRaggedTensor) {
      LITHE_ASSIGN_OR_RETURN(results[i],
                             BuildRagged(spec.ragged_rank(), &tensors_[leaf]));
    } else if (arrays_[leaf + 1].empty()) {
      results[i] =
          TensorArray::Empty(spec.dtype(), CarriedDims(tensors_[leaf], 0));
    } else {
      results[i] = std::move(arrays_[leaf + 1]);
    }
    leaf += LeafCount(spec);
  }
  return absl::OkStatus();
}

absl::Status Transaction::Execute(absl::Span<Value> results) {
  const Callee& callee = *callee_;
  if (tensors_.size() < callee.result_leaves.size()) {
    tensors_.resize(callee.result_leaves.size());
  }
  if (callee.has_array_result) arrays_.resize(callee.result_leaves.size());

  internal::VariableLocks locks(callee.locks);
  if (!callee.locks.empty()) LITHE_RETURN_IF_ERROR(CheckTrainableFlags());
  if (call_.cancel_scope != nullptr) LITHE_RETURN_IF_ERROR(CheckCancelled());
  {
    ScopedFloatMode float_mode;
    if (callee.entry == nullptr) {
      call_.Enter(Stage::kInterpreter);
      LITHE_RETURN_IF_ERROR(Interpret());
    } else {
      variable_data_.clear();
      for (const VariableUse& use : callee.interface.variables) {
        variable_data_.push_back(
            VariableState::Of(use.variable).value.mutable_data());
      }
      if (distributed()) {
        variable_data_[callee.job_variable] = place_in_job_.mutable_data();
      }
      call_.inputs = binder_.leaves();
      call_.variables = variable_data_.data();
      call_.steady_variables = callee.steady_variables;
      bool finished = call_.Try([this] {
        PrepareInputs();
        call_.Enter(Stage::kCode);
        callee_->entry(&call_);
      });
      if (!finished) return std::exchange(call_.error, absl::OkStatus());
    }
  }
  call_.Enter(Stage::kCommit);
  LITHE_RETURN_IF_ERROR(BuildResults(results));
  BeginCommit();
  for (VariableState* variable : staged_) {
    std::swap(variable->value, variable->spare);
  }
  return absl::OkStatus();
}

void Transaction::End() {
  size_t leaves = std::min(tensors_.size(), callee_->result_leaves.size());
  for (size_t i = 0; i < leaves; ++i) tensors_[i] = Tensor();
  arrays_.clear();
  staged_.clear();
  call_.End();
  commit_.reset();
}

absl::Status Transaction::Match(const Callee& callee, const Fields* fields) {
  callee_ = &callee;
  call_.Begin();
  absl::Cleanup end = [this] { End(); };
  if (!binder_.Bind(callee.signature, arguments_)) return Misfit(fields);
  return absl::OkStatus();
}

absl::Status Transaction::Run(const Callee& callee, const Fields* fields,
                              absl::Span<Value> results) {
  callee_ = &callee;
  if (!distributed()) [[likely]]
    return BindAndExecute(fields, results);
  return ShareFailure([&] { return BindAndExecute(fields, results); });
}

absl::Status Transaction::JoinJob() {
  if (CurrentCommunicator() == nullptr) {
    return absl::FailedPreconditionError(
        "the function is distributed, but this thread is not a rank of a job. "
        "Call it on the thread that made an MpiJob, or give it a communicator");
  }
  place_in_job_ = Tensor::Vector<int64_t>({ThisRank(), RankCount()});
  if (callee_->joined) return absl::OkStatus();
  LITHE_RETURN_IF_ERROR(BroadcastVariables(callee_->interface.variables));
  LITHE_RETURN_IF_ERROR(ShareHost());
  call_.workers = ThreadsOfACall();
  callee_->joined = true;
  return absl::OkStatus();
}

absl::Status Transaction::BindAndExecute(const Fields* fields,
                                         absl::Span<Value> results) {
  const Callee& callee = *callee_;
  if (results.size() != callee.interface.results.size()) [[unlikely]] {
    return absl::InvalidArgumentError(absl::StrCat(
        "the function has ", CountOf(callee.interface.results.size(), "result"),
        ", but the call asks for ", results.size()));
  }
  call_.Begin();
  call_.Enter(Stage::kBinding);
  absl::Cleanup end = [this] {
    End();
    call_.Enter(Stage::kOver);
  };
  if (!binder_.Bind(callee.signature, arguments_)) return Misfit(fields);
  if (callee.variable_bytes + binder_.argument_bytes() >= kSmallestCharge) {
    LITHE_RETURN_IF_ERROR(ChargeArguments());
  }
  if (distributed()) LITHE_RETURN_IF_ERROR(JoinJob());
  return Execute(results);
}

}  // namespace lithe::core
