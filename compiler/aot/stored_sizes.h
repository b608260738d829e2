// Sizes in an export. Their atoms are shared there as they are in memory.

#ifndef LITHE_COMPILER_AOT_STORED_SIZES_H_
#define LITHE_COMPILER_AOT_STORED_SIZES_H_

#include <vector>

#include "absl/status/statusor.h"
#include "dialects/lithe/size.h"
#include "export.pb.h"

namespace lithe::aot {

class SizeWriter {
 public:
  explicit SizeWriter(schema::Function& function) : function_(function) {}

  void Write(const ir::Size& size, schema::Size& stored);

 private:
  uint32_t IndexOf(const ir::Size::Atom& atom);

  schema::Function& function_;
  llvm::StringMap<uint32_t> indices_;
};

class SizeReader {
 public:
  absl::Status ReadTable(const schema::Function& function);
  absl::StatusOr<ir::Size> Read(const schema::Size& stored) const;
  absl::StatusOr<ir::Shape> Read(
      const google::protobuf::RepeatedPtrField<schema::Size>& stored) const;

 private:
  absl::StatusOr<ir::Size> Read(const schema::Size::Factor& factor) const;

  std::vector<ir::Size> table_;
};

}  // namespace lithe::aot

#endif  // LITHE_COMPILER_AOT_STORED_SIZES_H_
