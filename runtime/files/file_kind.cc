#include "runtime/files/file_kind.h"

#include "runtime/values/errors.h"

namespace lithe::internal {
namespace {

using std::string_view_literals::operator""sv;

struct Kind {
  std::string_view signature;
  const char* name;
  const char* advice;
  size_t offset = 0;
};

constexpr char kUnpack[] = "unpack it first";
constexpr char kConvert[] = "convert it first";
constexpr char kDownload[] = "download the file itself";
constexpr char kPickle[] = "a Python pickle";

constexpr Kind kKinds[] = {
    {"\x1f\x8b", "a gzip file", "unpack it first, with gunzip"},
    {"1AY&SY", "a bzip2 file", "unpack it first, with bunzip2", 4},
    {"\3757zXZ", "an xz file", "unpack it first, with unxz"},
    {"\x28\xb5\x2f\xfd", "a Zstandard file", "unpack it first, with unzstd"},
    {"\x04\x22\x4d\x18", "an LZ4 file", "unpack it first, with unlz4"},
    {"PK\3\4", "a zip archive (as .xlsx, .ods, .npz, .pt and .keras files are)",
     "unzip it, or save it again from the program that made it"},
    {"7z\xbc\xaf", "a 7-Zip archive", kUnpack},
    {"Rar!\x1a", "a RAR archive", kUnpack},
    {"ustar\0"sv, "a tar archive", kUnpack, 257},
    {"ustar  \0"sv, "a tar archive", kUnpack, 257},
    {"\xd0\xcf\x11\xe0", "an Excel (.xls) or Word (.doc) file", kConvert},
    {"PAR1\x15", "a Parquet file", kConvert},
    {"ARROW1\0"sv, "an Arrow (Feather) file", kConvert},
    {"\x89HDF", "an HDF5 file", kConvert},
    {"SQLite format 3\0"sv, "an SQLite database", kConvert},
    {"MATLAB 5.0 MAT-file", "a MATLAB file", kConvert},
    {"%PDF-", "a PDF document", kConvert},
    {"{\\rtf", "a rich text (RTF) document", kConvert},
    {"\x89PNG", "a PNG image", kConvert},
    {"\xff\xd8\xff", "a JPEG image", kConvert},
    {"\x80\2", kPickle, kConvert},
    {"\x80\3", kPickle, kConvert},
    {"\x80\4", kPickle, kConvert},
    {"\x80\5", kPickle, kConvert},
    {"\x93NUMPY", "a NumPy .npy file", "read it with ReadNpy"},
    {"\0\0\0\0{\""sv, "a safetensors file", "read it with ReadSafetensors", 4},
    {"version https://git-lfs", "a Git LFS pointer", kDownload},
    {"<!DOCTYPE html", "a web page", kDownload},
    {"<!doctype html", "a web page", kDownload},
};

}  // namespace

absl::Status RefuseKnownKind(std::string_view bytes, std::string_view wanted) {
  for (const Kind& kind : kKinds) {
    if (bytes.size() > kind.offset &&
        bytes.substr(kind.offset).starts_with(kind.signature)) {
      return Invalid("this is ", kind.name, ", not ", std::string(wanted), "; ",
                     kind.advice);
    }
  }
  return absl::OkStatus();
}

}  // namespace lithe::internal
