// Writes the structs of runtime/abi/descriptor.h as LLVM constants, so that
// making a library takes no C compiler.

#include "compiler/aot/descriptor.h"

#include "compiler/codegen/machine_code.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "runtime/abi/c_values.h"
#include "runtime/system/cpu.h"

namespace lithe::aot {
namespace {

using llvm::Constant;

class DescriptorBuilder {
 public:
  DescriptorBuilder(llvm::Module& module, const Program& program,
                    const LibraryOptions& options)
      : module_(module), program_(program), options_(options) {}

  Constant* Library() {
    const internal::ExportedState& state = program_.state();
    return Struct({
        Int(LITHE_ABI_VERSION),
        Int(sizeof(core::Services)),
        Bytes(options_.name),
        Bytes(Summary(), kSummarySection),
        Int(options_.embed_weights),
        List(program_.functions,
             [&](const auto& each) { return Function(each.interface); }),
        List(state.variables,
             [&](const Variable& each) {
               return Struct(
                   {Stored(each.name(), each.Read()), Int(each.trainable())});
             }),
        List(state.generators,
             [&](const auto& each) {
               return Struct({Int(each.variable), Bytes(each.seed_name)});
             }),
        List(state.extras,
             [&](const auto& each) {
               return std::visit(
                   [&](const auto& value) { return Stored(each.first, value); },
                   each.second);
             }),
        List(options_.targets,
             [&](core::CpuLevel each) { return Variant(each); }),
    });
  }

 private:
  Constant* Int(int64_t value) {
    return llvm::ConstantInt::getSigned(
        llvm::Type::getInt64Ty(module_.getContext()), value);
  }

  static Constant* Struct(llvm::ArrayRef<Constant*> fields) {
    return llvm::ConstantStruct::getAnon(fields);
  }

  llvm::GlobalVariable* Global(Constant* value) {
    auto* global =
        new llvm::GlobalVariable(module_, value->getType(), /*isConstant=*/true,
                                 llvm::GlobalValue::PrivateLinkage, value);
    global->setAlignment(llvm::Align(sizeof(int64_t)));
    return global;
  }

  Constant* Bytes(llvm::StringRef bytes, llvm::StringRef section = "") {
    llvm::GlobalVariable* global =
        Global(llvm::ConstantDataArray::getString(module_.getContext(), bytes));
    global->setSection(section);
    return Struct({Int(std::ssize(bytes)), global});
  }

  // Items are whole words, so a struct of them is laid out as an array.
  template <typename Range, typename Write>
  Constant* List(const Range& range, const Write& write) {
    std::vector<Constant*> items;
    for (const auto& each : range) items.push_back(write(each));
    return Struct({Int(std::ssize(items)), Global(llvm::ConstantStruct::getAnon(
                                               module_.getContext(), items))});
  }

  Constant* Specs(const std::vector<Spec>& specs) {
    return List(specs, [&](const Spec& spec) {
      return Struct({Int(abi::ToC(spec.kind())), Int(abi::ToC(spec.dtype())),
                     Bytes(spec.name()), List(spec.dims(), [&](const Dim& dim) {
                       return Struct({Int(abi::ToC(dim)), Bytes(dim.name())});
                     })});
    });
  }

  Constant* Function(const core::Interface& interface) {
    return Struct({Bytes(interface.name), Specs(interface.signature),
                   Specs(interface.results),
                   List(interface.variables, [&](const core::VariableUse& use) {
                     return Struct({Int(program_.IndexOf(use.variable)),
                                    Int(use.read), Int(use.assigned)});
                   })});
  }

  Constant* Stored(const std::string& name, lithe_dtype dtype, ShapeView dims,
                   llvm::StringRef data) {
    // Optimiser slots start as zeros, and would otherwise be most of the file.
    const bool kept =
        options_.embed_weights && data.find_first_not_of('\0') != data.npos;
    return Struct({Bytes(name), Int(dtype),
                   List(dims, [&](int64_t dim) { return Int(dim); }),
                   Bytes(kept ? data : "")});
  }
  Constant* Stored(const std::string& name, const Tensor& value) {
    return Stored(name, abi::ToC(value.dtype()), value.shape(),
                  {static_cast<const char*>(value.data()),
                   static_cast<size_t>(value.byte_size())});
  }
  Constant* Stored(const std::string& name, const std::string& bytes) {
    return Stored(name, LITHE_BYTE, {std::ssize(bytes)}, bytes);
  }

  Constant* Variant(core::CpuLevel target) {
    auto* type = llvm::FunctionType::get(
        llvm::Type::getVoidTy(module_.getContext()), /*isVarArg=*/false);
    return Struct(
        {Int(static_cast<int64_t>(target)),
         List(llvm::seq(program_.functions.size()), [&](size_t function) {
           llvm::Function* entry = llvm::Function::Create(
               type, llvm::GlobalValue::ExternalLinkage,
               SymbolPrefix(options_.name, target) + EntryName(function),
               module_);
           entry->setVisibility(llvm::GlobalValue::HiddenVisibility);
           return entry;
         })});
  }

  std::string Summary() const {
    return absl::StrCat(
        kSymbolLabel, LibrarySymbol(options_.name), "\n", Summarize(program_),
        "Targets: ",
        llvm::join(llvm::map_to_vector(options_.targets,
                                       [](core::CpuLevel target) {
                                         return llvm::StringRef(
                                             core::CpuLevelName(target));
                                       }),
                   ", "),
        "\nWeights: ", options_.embed_weights ? "embedded" : "separate",
        "\nABI version: ", LITHE_ABI_VERSION, "\n");
  }

  llvm::Module& module_;
  const Program& program_;
  const LibraryOptions& options_;
};

}  // namespace

std::string SymbolPrefix(const std::string& name, core::CpuLevel target) {
  return name + "." + Identifier(core::CpuLevelName(target)) + ".";
}

std::string EmitDescriptor(const Program& program,
                           const LibraryOptions& options,
                           const std::vector<std::string>& needed) {
  llvm::LLVMContext context;
  llvm::Module module(options.name, context);
  Constant* library = DescriptorBuilder(module, program, options).Library();
  llvm::GlobalVariable* global =
      module.getOrInsertGlobal(LibrarySymbol(options.name), library->getType());
  global->setConstant(true);
  global->setInitializer(library);
  for (const std::string& symbol : needed) {
    Constant* address = module.getOrInsertGlobal(symbol, global->getType());
    module.insertGlobalVariable(
        new llvm::GlobalVariable(address->getType(), /*isConstant=*/true,
                                 llvm::GlobalValue::PrivateLinkage, address));
  }
  return codegen::EmitData(module, options.targets[0]);
}

}  // namespace lithe::aot
