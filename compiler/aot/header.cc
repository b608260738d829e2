// Writes a library's header. A user's names reach it only as identifiers made
// of safe characters, or escaped inside comments.

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "compiler/aot/descriptor.h"

namespace lithe::aot {
namespace {

constexpr char kCApi[] =
#include "c_api_text.inc"
    ;

// Escapes whatever could end a comment, start one or splice a line.
std::string Comment(const std::string& text) {
  std::string safe;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool trigraph = c == '?' && i > 0 && text[i - 1] == '?';
    if (absl::ascii_isprint(c) && c != '*' && c != '\\' && !trigraph) {
      safe += c;
    } else {
      absl::StrAppendFormat(&safe, "\\x%02x", static_cast<unsigned char>(c));
    }
  }
  return "/* " + safe + " */\n";
}

// `stem`_`name` as an identifier, or with a number if that is taken.
std::string Claim(const std::string& stem, const std::string& name,
                  std::set<std::string>& taken) {
  const std::string words = Identifier(name);
  const std::string wanted = stem + "_" + (words.empty() ? "unnamed" : words);
  std::string claimed = wanted;
  for (int number = 2; !taken.insert(claimed).second; ++number) {
    claimed = absl::StrCat(wanted, "_", number);
  }
  return claimed;
}

// How a spec is written in C. Scalars are plain numbers.
struct Form {
  explicit Form(const Spec& spec)
      : scalar(spec.kind() == Spec::Kind::kTensor && spec.rank() == 0) {
    constexpr const char* kNumbers[] = {"float",   "double", "int32_t",
                                        "int64_t", "bool",   "uint16_t"};
    constexpr const char* kDTypes[] = {"LITHE_FLOAT32", "LITHE_FLOAT64",
                                       "LITHE_INT32",   "LITHE_INT64",
                                       "LITHE_BOOL",    "LITHE_BFLOAT16"};
    constexpr const char* kMembers[] = {"tensor", "ragged", "array"};
    constexpr const char* kKinds[] = {"LITHE_TENSOR", "LITHE_RAGGED_TENSOR",
                                      "LITHE_TENSOR_ARRAY"};
    dtype = kDTypes[static_cast<int>(spec.dtype())];
    member = kMembers[static_cast<int>(spec.kind())];
    kind = kKinds[static_cast<int>(spec.kind())];
    type = scalar ? kNumbers[static_cast<int>(spec.dtype())]
                  : absl::StrCat("lithe_", member);
  }

  bool scalar;
  const char* dtype;
  const char* member;
  const char* kind;
  std::string type;
};

// In these, $0 is the position, $1 the parameter, $2 the member of lithe_value,
// and $3 and $4 the kind and the dtype, or the C type.
constexpr char kPassScalar[] = R"(  arguments[$0].kind = $3;
  arguments[$0].as.$2.dtype = $4;
  arguments[$0].as.$2.rank = 0;
  arguments[$0].as.$2.data = &$1;
)";
constexpr char kPass[] = R"(  arguments[$0].kind = $3;
  arguments[$0].as.$2 = $1;
)";
constexpr char kTakeScalar[] =
    R"(  if ($1) memcpy($1, results[$0].as.$2.data, sizeof *$1);
  lithe_release(results[$0].as.$2.owner);
)";
constexpr char kTake[] = R"(  if ($1) *$1 = results[$0].as.$2;
  else lithe_release(results[$0].as.$2.owner);
)";
constexpr char kFunction[] = R"(static inline lithe_status $0(
    $1) {
$2  lithe_status status;
$3  status = lithe_call(instance, lithe_function_at(&$4, $5),
                      $6, $7);
  if (status != LITHE_OK) return status;
$8  return LITHE_OK;
}
)";

std::string EmitFunction(const core::Interface& interface, size_t index,
                         const std::string& symbol,
                         const std::string& library) {
  std::vector<std::string> parameters = {"lithe_instance* instance"};
  std::set<std::string> taken = {library};
  std::string passing;
  for (auto [i, spec] : llvm::enumerate(interface.signature)) {
    const Form form(spec);
    const std::string name =
        Claim("in", spec.name().empty() ? absl::StrCat(i) : spec.name(), taken);
    parameters.push_back(absl::StrCat(form.type, " ", name));
    passing +=
        absl::Substitute(absl::string_view(form.scalar ? kPassScalar : kPass),
                         i, name, form.member, form.kind, form.dtype);
  }
  std::string taking;
  for (auto [i, spec] : llvm::enumerate(interface.results)) {
    const Form form(spec);
    const std::string name = absl::StrCat("out_", i);
    parameters.push_back(absl::StrCat(form.type, "* ", name));
    taking +=
        absl::Substitute(absl::string_view(form.scalar ? kTakeScalar : kTake),
                         i, name, form.member);
  }
  // C has no arrays of length 0.
  std::string locals;
  const auto list = [&](const char* name, size_t count) -> std::string {
    if (count == 0) return "NULL, 0";
    absl::StrAppend(&locals, "  lithe_value ", name, "[", count, "];\n");
    return absl::StrCat(name, ", ", count);
  };
  const std::string arguments = list("arguments", interface.signature.size());
  const std::string results = list("results", interface.results.size());
  return Comment(interface.name + ToString(interface.signature) + " -> " +
                 ToString(interface.results)) +
         absl::Substitute(kFunction, symbol,
                          absl::StrJoin(parameters, ",\n    "), locals, passing,
                          library, index, arguments, results, taking);
}

constexpr char kNeeded[] = R"(
/* The library needs this part of the program's runtime. */
void $0(void);
__attribute__((used)) static void (*const $1_needs_$0)(void) = $0;
)";

constexpr char kHeader[] =
    R"(/* Made by `lithe compile`. The functions of library "$0" are at the end. */

#ifndef LITHE_LIBRARY_$0_H_
#define LITHE_LIBRARY_$0_H_

#include <string.h>

$1
#ifdef __cplusplus
extern "C" {
#endif

/* For lithe_create(). */
extern const lithe_library $2;

/* A result may be null, to drop it. Release each that is not a number with
 * lithe_release(result.owner). */
$3
#ifdef __cplusplus
}
#endif

#endif
)";

}  // namespace

std::string Identifier(const std::string& text) {
  std::string words;
  bool gap = false;
  for (const char c : text) {
    if (!absl::ascii_isalnum(c)) {
      gap = !words.empty();
      continue;
    }
    if (std::exchange(gap, false)) words += '_';
    words += c;
  }
  return words;
}

std::string EmitHeader(const Program& program, const std::string& name,
                       const std::vector<std::string>& needed) {
  const std::string library = LibrarySymbol(name);
  std::set<std::string> taken = {library};
  std::vector<std::string> symbols(program.functions.size());
  // Names that are identifiers already choose first.
  for (const bool plain : {true, false}) {
    for (auto [function, symbol] : llvm::zip(program.functions, symbols)) {
      const std::string& own = function.interface.name;
      if (plain == (Identifier(own) == own)) symbol = Claim(name, own, taken);
    }
  }
  std::string functions;
  for (auto [i, function] : llvm::enumerate(program.functions)) {
    functions +=
        "\n" + EmitFunction(function.interface, i, symbols[i], library);
  }
  for (const std::string& symbol : needed) {
    absl::SubstituteAndAppend(&functions, kNeeded, symbol, name);
  }
  return absl::Substitute(kHeader, name, kCApi, library, functions);
}

}  // namespace lithe::aot
