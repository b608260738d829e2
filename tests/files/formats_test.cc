#include <sys/stat.h>
#include <unistd.h>

#include <cmath>

#include "lithe/npy.h"
#include "lithe/safetensors.h"
#include "runtime/files/crc32c.h"
#include "runtime/files/file.h"
#include "tests/files/scratch.h"
#include "tests/runtime/support.h"

namespace lithe {
namespace {

template <typename T>
std::string Bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()),
          values.size() * sizeof(T)};
}

std::string SafetensorsFile(const std::string& header,
                            const std::string& data) {
  return Bytes<uint64_t>({header.size()}) + header + data;
}

std::string OneTensor(const std::string& dtype, const std::string& shape,
                      const std::string& data) {
  return SafetensorsFile(R"({"x":{"dtype":")" + dtype + R"(","shape":)" +
                             shape + R"(,"data_offsets":[0,)" +
                             std::to_string(data.size()) + "]}}",
                         data);
}

Tensor ParseOne(const std::string& bytes) {
  return ParseSafetensors(bytes).value().tensors.at("x");
}

std::string NpyFile(const std::string& descr, const std::string& fortran,
                    const std::string& shape, const std::string& data) {
  const std::string header = "{'descr': " + descr +
                             ", 'fortran_order': " + fortran +
                             ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY\1" + std::string(1, 0) +
         Bytes<uint16_t>({static_cast<uint16_t>(header.size())}) + header +
         data;
}

Safetensors EveryKind() {
  return {.tensors = {{"bools", List<bool>({true, false, true})},
                      {"doubles", List<double>({{0.1, -2}, {3, 1e300}})},
                      {"empty", Zeros(kFloat32, {0, 3})},
                      {"floats \"é\"", List({1.5, -0.25, 3})},
                      {"ints", List<int32_t>({{-1}, {7}})},
                      {"scalar", Tensor::Scalar<int64_t>(int64_t{1} << 40)}},
          .metadata = {{"note", "two\nlines"}}};
}

TEST(Crc32c, MatchesTheCheckValueInAnySplit) {
  EXPECT_EQ(internal::Crc32c("123456789"), 0xe3069283);
  EXPECT_EQ(internal::Crc32c("456789", internal::Crc32c("123")), 0xe3069283);
}

TEST(Safetensors, RoundTripsThroughFilesAndBuffers) {
  const Scratch scratch;
  const Safetensors contents = EveryKind();
  EXPECT_OK(WriteSafetensors(scratch / "a", contents));
  for (const Safetensors& read :
       {ReadSafetensors(scratch / "a").value(),
        ParseSafetensors(SerializeSafetensors(contents).value()).value()}) {
    EXPECT_EQ(read.tensors, contents.tensors);
    EXPECT_EQ(read.metadata, contents.metadata);
  }
  EXPECT_OK(ParseSafetensors(SerializeSafetensors({}).value()).status());
}

TEST(Safetensors, WidensNarrowTypes) {
  const auto halves = Bytes<uint16_t>({0x3c00, 0xc100, 1, 0x7bff, 0xfc00});
  EXPECT_EQ(ParseOne(OneTensor("F16", "[5]", halves)),
            List({1, -2.5, 0x1p-24, 65504, -INFINITY}));
  EXPECT_TRUE(
      std::isnan(*ParseOne(OneTensor("F16", "[]", Bytes<uint16_t>({0x7e00})))
                      .Item<float>()));
  EXPECT_EQ(
      ParseOne(OneTensor("BF16", "[2]", Bytes<uint16_t>({0x3f80, 0xc049}))),
      List({1, -3.140625}));
  EXPECT_EQ(ParseOne(OneTensor("U8", "[1]", "\xff")), List<int32_t>({255}));
  EXPECT_EQ(ParseOne(OneTensor("I8", "[1]", "\xff")), List<int32_t>({-1}));
  EXPECT_EQ(ParseOne(OneTensor("BOOL", "[1]", "\2")), List<bool>({true}));
}

TEST(Safetensors, ReadsUnalignedTensorsFromAFile) {
  const Scratch scratch;
  for (std::string shape = "[1]"; shape.size() < 11; shape += ' ') {
    EXPECT_OK(internal::WriteFileAtomically(
        scratch / "a", {OneTensor("F64", shape, Bytes<double>({2.5}))}));
    EXPECT_EQ(ReadSafetensors(scratch / "a").value().tensors.at("x"),
              List<double>({2.5}));
  }
}

TEST(Safetensors, RefusesBadFiles) {
  const std::string four = "abcd";
  EXPECT_ERROR(ParseSafetensors(OneTensor("F32", "[2]", four)),
               "needs 8 bytes");
  EXPECT_ERROR(ParseSafetensors(OneTensor("F32", "[-1]", four)), "damaged");
  EXPECT_ERROR(
      ParseSafetensors(OneTensor("F32", "[4611686018427387905]", four)),
      "impossible");
  EXPECT_ERROR(ParseSafetensors(OneTensor("F8_E4M3", "[4]", four)), "F8_E4M3");
  EXPECT_ERROR(
      ParseSafetensors(OneTensor("F32", "[1,1,1,1,1,1,1,1,1,1,1,1,1]", four)),
      "tensor \"x\"");
  EXPECT_ERROR(ParseSafetensors(OneTensor("F32", "[1]", four) + "!"), "unused");
  EXPECT_ERROR(ParseSafetensors(SafetensorsFile(R"({"x":3})", "")), "damaged");
  EXPECT_ERROR(ParseSafetensors("PK\3\4 a .pt file"), "zip archive");
  EXPECT_ERROR(ReadSafetensors("no/such/file"), "cannot read no/such/file");
  const std::string deep = std::string(100000, '[') + std::string(100000, ']');
  EXPECT_ERROR(ParseSafetensors(SafetensorsFile("{\"x\":" + deep + "}", "")),
               "damaged");
}

TEST(Safetensors, RefusesAHeaderAboveTheLimit) {
  const std::string header = "{}" + std::string(100'000'000, ' ');
  EXPECT_ERROR(ParseSafetensors(SafetensorsFile(header, "")), "100 MB");
  EXPECT_ERROR(SerializeSafetensors({.metadata = {{"note", header}}}),
               "100 MB");
}

TEST(Safetensors, RefusesNamesThatItCannotStore) {
  EXPECT_ERROR(SerializeSafetensors({.tensors = {{"\xff", {}}}}), "UTF-8");
  EXPECT_ERROR(SerializeSafetensors({.tensors = {{"__metadata__", {}}}}),
               "reserves");
}

TEST(Npy, RoundTripsAndRefusesEachTruncation) {
  const Scratch scratch;
  for (const auto& [name, tensor] : EveryKind().tensors) {
    EXPECT_OK(WriteNpy(scratch / "a.npy", tensor));
    EXPECT_EQ(ReadNpy(scratch / "a.npy").value(), tensor);
    const std::string bytes = SerializeNpy(tensor);
    EXPECT_EQ((bytes.size() - tensor.byte_size()) % 64, 0u);
    for (size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_FALSE(ParseNpy(bytes.substr(0, size)).ok()) << name << size;
    }
  }
}

TEST(Npy, ReadsOtherOrders) {
  EXPECT_EQ(ParseNpy(NpyFile("'<i4'", "True", "(2, 3)",
                             Bytes<int32_t>({1, 4, 2, 5, 3, 6})))
                .value(),
            List<int32_t>({{1, 2, 3}, {4, 5, 6}}));
  EXPECT_EQ(ParseNpy(NpyFile("'>i2'", "False", "(1,)", "\1\2")).value(),
            List<int32_t>({258}));
}

TEST(Npy, NamesWhatItCannotRead) {
  EXPECT_ERROR(ParseNpy(NpyFile("'|O'", "False", "(1,)", "x")), "'|O'");
  EXPECT_ERROR(ParseNpy(NpyFile("[('a', '<f4')]", "False", "()", "")),
               "structured");
  EXPECT_ERROR(ParseNpy(NpyFile("'<f4'", "False", "(-1,)", "")), "impossible");
  EXPECT_ERROR(ParseNpy("PK\3\4"), ".npz");
}

TEST(AtomicWrite, KeepsLinksAndPermissions) {
  const Scratch scratch;
  const std::string file = scratch / "file";
  EXPECT_OK(internal::WriteFileAtomically(file, {"old"}));
  ASSERT_EQ(chmod(file.c_str(), 0600), 0);
  ASSERT_EQ(symlink(file.c_str(), (scratch / "link").c_str()), 0);
  EXPECT_OK(internal::WriteFileAtomically(scratch / "link", {"ne", "w"}));
  EXPECT_EQ(internal::ReadFile(file).value(), "new");
  struct stat info;
  ASSERT_EQ(stat(file.c_str(), &info), 0);
  EXPECT_EQ(info.st_mode & 0777, 0600u);
  EXPECT_ERROR(internal::WriteFileAtomically(scratch / "no/file", {"x"}),
               "No such file");
}

}  // namespace
}  // namespace lithe
