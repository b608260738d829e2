// An export file is a header, the Protobuf graph, and a checkpoint of the
// state, which stands apart because a Protobuf message stops at 2 GB.

#include "lithe/export.h"

#include <cstring>
#include <set>

#include "compiler/aot/graph.h"
#include "compiler/aot/program.h"
#include "compiler/aot/upgrade.h"
#include "compiler/pipeline.h"
#include "compiler/tracer/precision.h"
#include "dialects/lithe/bytecode.h"
#include "google/protobuf/io/coded_stream.h"
#include "lithe/status_macros.h"
#include "runtime/abi/c_values.h"
#include "runtime/files/crc32c.h"
#include "runtime/files/file.h"
#include "runtime/files/state_codec.h"
#include "runtime/routines/optional.h"
#include "runtime/values/errors.h"

namespace lithe {
namespace aot {
namespace {

using internal::Invalid;
using internal::TracedFunction;
using StoredSpecs = google::protobuf::RepeatedPtrField<schema::Spec>;

constexpr std::string_view kMagic = "\x89LITHE\r\n";
// Of Protobuf messages; a region inside another takes two.
constexpr int kMaxNesting = 1000;

// Little-endian, as every target is.
struct Header {
  char magic[kMagic.size()];
  uint32_t version;
  uint32_t checksum;  // CRC-32C of all that follows the header.
  uint64_t graph_size;
  uint64_t state_size;
};

absl::Status CheckName(const char* what, const std::string& name) {
  if (!name.empty() && name.find('\0') == name.npos) return absl::OkStatus();
  return Invalid("each exported ", what, " needs a name with no zero byte");
}

void WriteSpecs(const std::vector<Spec>& specs, StoredSpecs& stored) {
  for (const Spec& spec : specs) {
    schema::Spec& place = *stored.Add();
    place.set_kind(abi::ToC(spec.kind()));
    place.set_name(spec.name());
    place.set_dtype(abi::ToC(spec.dtype()));
    for (const Dim& dim : spec.dims()) {
      schema::Spec::Dim& stored_dim = *place.add_dims();
      stored_dim.set_size(abi::ToC(dim));
      stored_dim.set_name(dim.name());
    }
  }
}

class Exporter {
 public:
  explicit Exporter(const ExportOptions& options)
      : state_(options.state),
        precision_(options.precision == Precision::kUnspecified
                       ? Precision::kFloat32
                       : options.precision) {}

  absl::Status AddListedVariables() {
    StateList list;
    state_.ListState(list);
    for (const auto& [name, variable] :
         internal::StateCodec(std::move(list)).NamedVariables()) {
      LITHE_RETURN_IF_ERROR(AddVariable(name, variable));
    }
    return absl::OkStatus();
  }

  absl::Status AddFunction(const NamedFunction& named) {
    LITHE_ASSIGN_OR_RETURN(const auto traced,
                           internal::GetTraced(named.function));
    schema::Function& stored = *graph_.add_functions();
    stored.set_name(named.name);
    WriteSpecs(traced->interface.signature, *stored.mutable_arguments());
    WriteSpecs(traced->interface.results, *stored.mutable_results());
    for (const core::VariableUse& use : traced->interface.variables) {
      LITHE_RETURN_IF_ERROR(AddUse(use, *stored.add_variables()));
    }
    const std::unique_ptr<mlir::MLIRContext> context = CreateContext();
    LITHE_ASSIGN_OR_RETURN(auto module, ParseModule(*traced, *context));
    auto function = *module->getOps<mlir::func::FuncOp>().begin();
    internal::SettlePrecision(function, precision_);
    // A generator is a variable that is read as the key of a draw. A
    // distributed function adds its rank's offset to that.
    function.walk([&](ir::RandomBitsOp draw) {
      mlir::Value key = draw.getKey();
      if (auto sum = key.getDefiningOp<ir::BinaryOp>()) key = sum.getLhs();
      auto read = key.getDefiningOp<ir::ReadVariableOp>();
      if (!read) return;
      const int use = static_cast<int>(read.getVariable());
      graph_
          .mutable_variables(static_cast<int>(stored.variables(use).variable()))
          ->set_seed_name(traced->interface.variables[use].variable.name());
    });
    return WriteGraph(function, stored);
  }

  absl::Status Write(const std::string& path) const {
    std::string graph;
    if (!graph_.SerializeToString(&graph)) {
      return Invalid(
          "the functions hold over 2 GB; keep large constants in "
          "variables");
    }
    LITHE_ASSIGN_OR_RETURN(const std::string state, state_.SaveToBuffer());
    Header header = {
        .version = kPresentFormat,
        .checksum = internal::Crc32c(state, internal::Crc32c(graph)),
        .graph_size = graph.size(),
        .state_size = state.size()};
    kMagic.copy(header.magic, kMagic.size());
    const std::string_view start(reinterpret_cast<const char*>(&header),
                                 sizeof(header));
    return internal::WriteFileAtomically(path, {start, graph, state});
  }

 private:
  absl::Status AddVariable(const std::string& name, const Variable& variable) {
    LITHE_RETURN_IF_ERROR(CheckName("variable", name));
    const auto [entry, is_new] =
        positions_.try_emplace(variable.id(), graph_.variables_size());
    if (!is_new) {
      const std::string& earlier = graph_.variables(entry->second).name();
      if (earlier == name) return absl::OkStatus();
      return Invalid("the state lists one variable as both \"", earlier,
                     "\" and \"", name, "\"");
    }
    if (!names_.insert(name).second) {
      return Invalid("two variables are named \"", name,
                     "\"; rename one, or list it under a scope in "
                     "ExportOptions::state");
    }
    schema::Variable& stored = *graph_.add_variables();
    stored.set_name(name);
    stored.set_trainable(variable.trainable());
    return absl::OkStatus();
  }

  absl::Status AddUse(const core::VariableUse& use,
                      schema::Function::Use& stored) {
    const Variable& variable = use.variable;
    if (use.trainable && *use.trainable != variable.trainable()) {
      return absl::FailedPreconditionError(
          "variable \"" + variable.name() +
          "\" was frozen or thawed after the trace; trace it again");
    }
    if (!positions_.contains(variable.id())) {
      LITHE_RETURN_IF_ERROR(AddVariable(variable.name(), variable));
      state_.Add(variable);
    }
    stored.set_variable(positions_[variable.id()]);
    stored.set_read(use.read);
    stored.set_assigned(use.assigned);
    stored.set_depends_on_trainable(use.trainable.has_value());
    return absl::OkStatus();
  }

  Checkpoint state_;
  Precision precision_;
  schema::Export graph_;
  std::map<int64_t, int> positions_;  // By the variable's id.
  std::set<std::string> names_;
};

absl::Status Damaged(const std::string& how) {
  return absl::DataLossError("the export is damaged: " + how);
}

absl::StatusOr<std::vector<Spec>> ReadSpecs(const StoredSpecs& stored) {
  std::vector<Spec> specs;
  for (const schema::Spec& spec : stored) {
    if (!abi::IsDType(spec.dtype()) || spec.kind() < LITHE_TENSOR ||
        spec.kind() > LITHE_TENSOR_ARRAY) {
      return absl::FailedPreconditionError(
          "it uses a type that this version of Lithe does not know");
    }
    std::vector<Dim> dims;
    for (const schema::Spec::Dim& dim : spec.dims()) {
      dims.push_back(abi::DimFromC(dim.size(), dim.name()));
    }
    specs.emplace_back(abi::KindFromC(spec.kind()), spec.name(),
                       abi::FromC(spec.dtype()), std::move(dims));
    LITHE_RETURN_IF_ERROR(specs.back().Validate());
  }
  return specs;
}

absl::StatusOr<TracedFunction> ReadFunction(
    const schema::Function& stored, const std::vector<Variable>& variables) {
  TracedFunction traced = {.interface = {.name = stored.name()}};
  core::Interface& interface = traced.interface;
  LITHE_ASSIGN_OR_RETURN(interface.signature, ReadSpecs(stored.arguments()));
  LITHE_ASSIGN_OR_RETURN(interface.results, ReadSpecs(stored.results()));
  for (const schema::Function::Use& use : stored.variables()) {
    if (use.variable() >= variables.size())
      return Damaged("a variable is gone");
    const Variable& variable = variables[use.variable()];
    interface.variables.push_back({variable, use.read(), use.assigned()});
    if (use.depends_on_trainable()) {
      interface.variables.back().trainable = variable.trainable();
    }
  }
  const std::unique_ptr<mlir::MLIRContext> context = CreateContext();
  LITHE_ASSIGN_OR_RETURN(auto module, ReadGraph(stored, *context));
  traced.bytecode = ir::ToBytecode(*module);
  return traced;
}

absl::Status ReadState(const schema::Export& graph, std::string_view bytes,
                       internal::ExportedState& state) {
  LITHE_ASSIGN_OR_RETURN(auto layout,
                         internal::SafetensorsLayout::Parse(bytes));
  for (const schema::Variable& variable : graph.variables()) {
    const auto entry = layout.tensors.extract(variable.name());
    if (!entry) return Damaged("\"" + variable.name() + "\" has no value");
    LITHE_ASSIGN_OR_RETURN(const Tensor value, entry.mapped().Decode());
    if (variable.has_seed_name()) {
      state.generators.push_back(
          {std::ssize(state.variables), variable.seed_name()});
    }
    state.variables.push_back(
        Variable(variable.name(), value, {.trainable = variable.trainable()}));
  }
  for (const auto& [name, stored] : layout.tensors) {
    if (stored.type == internal::StoredTensor::OfBytes("").type) {
      state.extras[name] = std::string(stored.data);
    } else {
      LITHE_ASSIGN_OR_RETURN(state.extras[name], stored.Decode());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Program> ParseExport(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) {
    return Invalid("this is not a file that lithe::Export wrote");
  }
  Header header;
  if (bytes.size() < sizeof(header)) return Damaged("it is cut short");
  std::memcpy(&header, bytes.data(), sizeof(header));
  bytes.remove_prefix(sizeof(header));
  if (header.version < kOldestFormat)
    return Damaged("it has no format version");
  if (header.version > kPresentFormat) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the export has format version ", header.version,
        ", but this Lithe reads versions up to ", kPresentFormat,
        "; load it with the release that wrote it, or a later one"));
  }
  if (header.graph_size > bytes.size() ||
      header.state_size != bytes.size() - header.graph_size) {
    return Damaged("it is not of the length that its header gives");
  }
  if (header.checksum != internal::Crc32c(bytes)) {
    return Damaged("its contents do not match its checksum");
  }
  google::protobuf::io::CodedInputStream input(
      reinterpret_cast<const uint8_t*>(bytes.data()),
      static_cast<int>(std::min<uint64_t>(header.graph_size, INT32_MAX)));
  input.SetRecursionLimit(kMaxNesting);
  schema::Export graph;
  if (!graph.ParseFromCodedStream(&input) || graph.functions().empty()) {
    return Damaged("its graph cannot be read");
  }
  if (!Upgrade(header.version, graph)) {
    return Damaged("its graph is not of the version that its header gives");
  }
  Program program;
  LITHE_RETURN_IF_ERROR(
      ReadState(graph, bytes.substr(header.graph_size), program.state()));
  for (const schema::Function& stored : graph.functions()) {
    auto function = ReadFunction(stored, program.variables());
    LITHE_RETURN_IF_ERROR(internal::WithContext(
        "function \"" + stored.name() + "\"", function.status()));
    program.functions.push_back(*std::move(function));
  }
  return program;
}

}  // namespace

absl::StatusOr<Program> ReadProgram(const std::string& path) {
  LITHE_ASSIGN_OR_RETURN(const std::string bytes, internal::ReadFile(path));
  if (path.ends_with(".mlir")) return ParseTextProgram(bytes, path);
  absl::StatusOr<Program> program = ParseExport(bytes);
  LITHE_RETURN_IF_ERROR(internal::WithContext(path, program.status()));
  return program;
}

}  // namespace aot

absl::Status Export(const std::vector<NamedFunction>& functions,
                    const std::string& path, const ExportOptions& options) {
  if (functions.empty()) return aot::Invalid("there is no function to export");
  aot::Exporter exporter(options);
  LITHE_RETURN_IF_ERROR(exporter.AddListedVariables());
  std::set<std::string> names;
  for (const NamedFunction& function : functions) {
    LITHE_RETURN_IF_ERROR(aot::CheckName("function", function.name));
    if (!names.insert(function.name).second) {
      return aot::Invalid("two functions are named \"", function.name, "\"");
    }
    LITHE_RETURN_IF_ERROR(
        internal::WithContext("cannot export \"" + function.name + "\"",
                              exporter.AddFunction(function)));
  }
  return exporter.Write(path);
}

absl::StatusOr<LoadedExport> LoadedExport::Load(const std::string& path,
                                                const LoadOptions& options) {
  LITHE_ASSIGN_OR_RETURN(aot::Program program, aot::ReadProgram(path));
  // An export may have any op.
  core::routines::LinkLinalg();
  core::routines::LinkSignals();
  LoadedExport loaded(program);
  for (internal::TracedFunction& traced : program.functions) {
    std::string name = traced.interface.name;
    loaded.functions_.push_back(
        {std::move(name),
         internal::MakeFunction(std::move(traced),
                                {.backend = options.backend})});
  }
  return loaded;
}

absl::StatusOr<Function> LoadedExport::GetFunction(
    std::string_view name) const {
  std::vector<std::string> names;
  for (const NamedFunction& each : functions_) {
    if (each.name == name) return each.function;
    names.push_back(each.name);
  }
  return internal::NoSuch("function", name, names);
}

}  // namespace lithe
