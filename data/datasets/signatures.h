// Checking and inferring the signatures of a dataset's elements.

#ifndef LITHE_DATA_DATASETS_SIGNATURES_H_
#define LITHE_DATA_DATASETS_SIGNATURES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/spec.h"
#include "lithe/value.h"

namespace lithe::internal {

inline constexpr char kBatchDim[] = "batch";

// `spec` with other dims, and the kind that they call for.
Spec WithDims(const Spec& spec, std::vector<Dim> dims);

// The error for a missing field lists those that are there.
absl::StatusOr<Spec> GetSpec(const Signature& signature,
                             const std::string& field);

// A valid signature in which each spec has a name.
absl::Status ValidateFields(const Signature& signature);

// Fails unless `element` has just the fields of `signature`, and they fit.
absl::Status CheckElement(const Signature& signature, const Fields& element);

// The tightest signature that all of one or more elements fit.
absl::StatusOr<Signature> CommonSignature(const std::vector<Fields>& elements);

// The same, but an axis that always has the size of an unknown dim at the same
// place in the matching `inputs` is unknown too, though it never varied.
absl::StatusOr<Signature> MappedSignature(const Signature& input_signature,
                                          const std::vector<Fields>& inputs,
                                          const std::vector<Fields>& outputs);

}  // namespace lithe::internal

#endif  // LITHE_DATA_DATASETS_SIGNATURES_H_
