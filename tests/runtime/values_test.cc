// Specs and host values.

#include <cmath>
#include <limits>

#include "lithe/status_macros.h"
#include "tests/runtime/support.h"

namespace lithe {
namespace {

TEST(Spec, PrintsEveryKindOfDim) {
  size_t width = 3;
  Signature signature = {
      TensorSpec("x", kFloat32, {"batch", None, width, 0}),
      RaggedTensorSpec(kInt32, {None, None, 3}),
      RaggedTensorSpec(kBool, {None, Ragged("length"), None}),
      TensorArraySpec(kFloat64, {None, 2})};
  EXPECT_OK(Validate(signature));
  EXPECT_EQ(ToString(signature),
            "(x: f32[batch, ?, 3, 0], i32[?, ragged, 3], "
            "bool[?, ragged(length), ?], array<f64[?, 2]>)");
}

TEST(Spec, RefusesNonsense) {
  EXPECT_ERROR(TensorSpec(kFloat32, {-1}).Validate(), "write None");
  EXPECT_ERROR(TensorSpec(kFloat32, {2, Ragged}).Validate(), "only a Ragged");
  EXPECT_ERROR(RaggedTensorSpec(kFloat32, {Ragged}).Validate(), "first axis");
  EXPECT_ERROR(RaggedTensorSpec(kFloat32, {2, "n"}).Validate(), "needs a");
  EXPECT_ERROR(TensorSpec(kBool, std::vector<Dim>(9, 1)).Validate(), "limit");
  EXPECT_ERROR(
      Validate({TensorSpec("x", kBool, {}), TensorSpec("x", kBool, {})}),
      "two arguments");
  EXPECT_ERROR(Validate({RaggedTensorSpec(kBool, {"n", Ragged("n")})}),
               "ragged in one place");
}

TEST(StatusMacros, ReturnTheFirstError) {
  auto rank = [](int64_t dim, int64_t row) -> absl::StatusOr<int> {
    LITHE_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Ones(kInt32, {dim, 1}));
    LITHE_RETURN_IF_ERROR(tensor.Row(row));
    return tensor.rank();
  };
  EXPECT_EQ(*rank(1, 0), 2);
  EXPECT_ERROR(rank(-1, 0), "negative");
  EXPECT_ERROR(rank(1, 1), "no row 1");
}

TEST(Tensor, ComesFromLists) {
  EXPECT_EQ(List({{1}, {2.5}}).TypeString(), "f32[2, 1]");
  EXPECT_EQ(List({{1, 2}}).ToString(), "[[1, 2]]");
  EXPECT_EQ(List({{}, {}}).TypeString(), "f32[2, 0]");
  EXPECT_EQ(List({}), Tensor());
  EXPECT_EQ(List(0.1f).ToString(), "0.1");
  EXPECT_EQ(List<bool>({true, false}).ToString(), "[true, false]");
  EXPECT_EQ(List<int64_t>(std::vector<Ints>{{1}, {2}}).ToString(),
            "[[1], [2]]");
  EXPECT_ERROR(Tensor::FromList<float>({{1, 2}, {3}}), "row 1 has 1 items");
  EXPECT_ERROR(Tensor::FromList<float>({1, {2}}), "numbers and lists");
}

TEST(Tensor, ListsRefuseIntegersThatDoNotFit) {
  EXPECT_ERROR(Tensor::FromList<int32_t>({1, int64_t{1} << 31}),
               "does not fit");
  EXPECT_ERROR(RaggedTensor::FromList<bool>({{0, 1}, {2}}), "does not fit");
  EXPECT_ERROR(Tensor::FromList<int64_t>(~uint64_t{0}), "does not fit");
}

TEST(Tensor, CopiesOrBorrows) {
  std::vector<float> data = {1, 2, 3, 4};
  Tensor copied = *Tensor::FromSpan<float>(data, {2, 2});
  Tensor borrowed = *Tensor::Borrow<float>(data, {2, 2});
  data[0] = 9;
  EXPECT_EQ(copied, List({{1, 2}, {3, 4}}));
  EXPECT_EQ(borrowed, List({{9, 2}, {3, 4}}));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(copied.data()) % 64, 0u);
  EXPECT_ERROR(Tensor::FromSpan<float>(data, {3}), "needs 3 elements");
  EXPECT_ERROR(Tensor::FromBytes(kBool, {1}, "\2", 1), "0 or 1");
  EXPECT_ERROR(copied.Values<int32_t>(), "cannot view f32[2, 2] as i32");
  EXPECT_ERROR(copied.Item<float>(), "one element");
}

TEST(Tensor, RefusesImpossibleSizes) {
  int64_t huge = int64_t{1} << 40;
  EXPECT_ERROR(Tensor::Zeros(kFloat32, {huge, huge}), "too large");
  EXPECT_ERROR(Tensor::Zeros(kFloat32, {0, huge, huge}), "too large");
  EXPECT_ERROR(Tensor::Zeros(kFloat32, {huge, 1024}), "out of memory");
  EXPECT_ERROR(Tensor::Zeros(kFloat32, Ints(13, 1)), "12 axes");
  EXPECT_EQ(Zeros(kBool, {huge, 0}).ToString(),
            "[[], [], [], ..., [], [], []]");
}

TEST(Tensor, MovesElements) {
  Tensor x = List({{1, 2, 3}, {4, 5, 6}});
  EXPECT_EQ(*x.Slice(1, 2), List({{4, 5, 6}}));
  EXPECT_EQ(*x.Slice(1, 3, -1), List({{2, 3}, {5, 6}}));
  EXPECT_EQ(x.Slice(3, 3, 1)->TypeString(), "f32[2, 0]");
  EXPECT_EQ(*x.Reshape({-1, 2}), List({{1, 2}, {3, 4}, {5, 6}}));
  EXPECT_EQ(*x.Gather({1, 1}), List({{4, 5, 6}, {4, 5, 6}}));
  EXPECT_EQ(*Tensor::Stack({*x.Row(0), *x.Row(1)}), x);
  EXPECT_EQ(*Tensor::Concat({*x.Slice(0, 0), x}), x);
  EXPECT_ERROR(x.Slice(1, 3), "1:3 is not a range");
  EXPECT_ERROR(x.Slice(0, 1, 2), "no axis 2");
  EXPECT_ERROR(x.Reshape({4, -1}), "do not fill");
  EXPECT_ERROR(Tensor().Reshape({0, -1}), "ambiguous");
  EXPECT_ERROR(x.Gather({-1}), "no row -1");
  EXPECT_ERROR(Tensor::Stack({x, List({1})}), "tensor 1 is f32[1]");
  EXPECT_ERROR(Tensor::Concat({List(1)}), "no axis 0");
}

TEST(Tensor, SliceOutlivesItsBase) {
  Tensor rest = *Tensor::Full({200'000}, 7.0);
  while (rest.size() > 1) rest = *rest.Slice(1, rest.size());
  EXPECT_EQ(*rest.Item<int32_t>(), 7);
}

TEST(Tensor, CastsSaturate) {
  using Limits = std::numeric_limits<int32_t>;
  Tensor x = List({-1.9, NAN, 3e9, -INFINITY, 0});
  EXPECT_EQ(x.Cast(kInt32),
            List<int32_t>({-1, 0, Limits::max(), Limits::min(), 0}));
  EXPECT_EQ(x.Cast(kBool), List<bool>({true, true, true, true, false}));
}

TEST(Tensor, OneHotAndArgMax) {
  Tensor labels = List<int64_t>({2, 0});
  EXPECT_EQ(*labels.OneHot(3), List({{0, 0, 1}, {1, 0, 0}}));
  EXPECT_ERROR(labels.OneHot(2), "element 0 is 2");
  Tensor x = List({{1, 5, 5}, {7, NAN, NAN}});
  EXPECT_EQ(*x.ArgMax(), List<int64_t>({1, 1}));
  EXPECT_EQ(*List({{1, 5}, {7, 2}}).ArgMax(0), List<int64_t>({1, 0}));
  EXPECT_ERROR(Tensor().ArgMax(), "is empty");
}

TEST(RaggedTensor, EveryWayToMakeOneAgrees) {
  RaggedTensor x = RaggedList({{1, 2}, {}, {3}});
  Tensor values = List({1, 2, 3});
  Tensor lengths = List<int32_t>({2, 0, 1});
  EXPECT_EQ(x.TypeString(), "f32[3, ragged]");
  EXPECT_EQ(x.ToString(), "[[1, 2], [], [3]]");
  EXPECT_EQ(x.RowLengths(), (Ints{2, 0, 1}));
  EXPECT_EQ(*RaggedTensor::FromSplits(values, List<int32_t>({0, 2, 2, 3})), x);
  EXPECT_EQ(*RaggedTensor::FromLengths(values, lengths), x);
  EXPECT_EQ(*RaggedTensor::FromTensors({List({1, 2}), Tensor(), List({3})}), x);
  EXPECT_EQ(*x.ToPadded(-1), List({{1, 2}, {-1, -1}, {3, -1}}));
  EXPECT_EQ(*RaggedTensor::FromPadded(*x.ToPadded(), lengths), x);
  EXPECT_NE(RaggedList({{1}, {2}, {3}}), x);
  EXPECT_EQ(RaggedList({}), RaggedTensor());
}

TEST(RaggedTensor, InfersItsRaggedAxes) {
  EXPECT_EQ(RaggedList({{{1, 2}}, {}}).TypeString(), "f32[2, ragged, 2]");
  EXPECT_EQ(RaggedList({{{1, 2}}, {}}, 2).ragged_rank(), 2);
  RaggedTensor deep = RaggedList({{{1, 2}}, {{3}, {4}}});
  EXPECT_EQ(deep.TypeString(), "f32[2, ragged, ragged]");
  EXPECT_EQ(*RaggedTensor::FromTensors({List({{1, 2}}), List({{3}, {4}})}),
            deep);
  EXPECT_EQ(*RaggedTensor::FromLengths(RaggedList({{1, 2}, {3}, {4}}),
                                       List<int64_t>({1, 2})),
            deep);
  EXPECT_EQ(*deep.ToPadded(), List({{{1, 2}, {0, 0}}, {{3, 0}, {4, 0}}}));
  EXPECT_ERROR(RaggedTensor::FromList<float>({{{1, 2}, {3}}}, 1), "not ragged");
  EXPECT_ERROR(RaggedTensor::FromList<float>({1, 2}), "rank 1");
}

TEST(RaggedTensor, NamesTheBadSplit) {
  auto from = [](const Ints& splits) {
    return RaggedTensor::FromSplits(List({1, 2, 3}), Tensor::Vector(splits));
  };
  EXPECT_ERROR(from({0, 2, 1, 3}), "split 2 is 1 after 2");
  EXPECT_ERROR(from({0, 2, 2, 4}), "split 3 is 4");
  EXPECT_ERROR(from({0, 2}), "split 1 is 2");
  EXPECT_ERROR(from({1, 3}), "split 0 is 1");
  EXPECT_ERROR(from({}), "needs 1 splits");
  EXPECT_ERROR(RaggedTensor::FromLengths(List({1}), List<int32_t>({-1, 2})),
               "row 0 is -1");
  EXPECT_ERROR(RaggedTensor::FromLengths(List({1}), List<int32_t>({1, 1})),
               "add up to 2");
}

TEST(RaggedTensor, SlicesAcrossUniformAxes) {
  RaggedTensor x = *RaggedTensor::FromPartitions(
      List({1, 2, 3, 4, 5}), {{{2, 2}, List<int32_t>({0, 1, 1, 2, 3})},
                              {{2}, List<int64_t>({0, 1, 2, 2, 4, 5, 5})}});
  EXPECT_EQ(x.TypeString(), "f32[2, 2, ragged, 2, ragged]");
  EXPECT_EQ(x.Slice(0, 1)->ToString(), "[[[[[1], [2]]], []]]");
  EXPECT_EQ(x.Slice(1, 2)->ToString(), "[[[[[], [3, 4]]], [[[5], []]]]]");
  EXPECT_EQ(*RaggedTensor::Concat({*x.Slice(0, 1), *x.Slice(1, 2)}), x);
  EXPECT_EQ(*x.Gather({1, 0})->Gather({1, 0}), x);
  EXPECT_ERROR(x.Row(0), "itself ragged");
  EXPECT_EQ(*RaggedList({{1}, {2, 3}}).Row(1), List({2, 3}));
}

TEST(TensorArray, StacksAndJoins) {
  TensorArray array = {List({{1, 2}, {3, 4}}), List({{5, 6}})};
  EXPECT_EQ(array.TypeString(), "array<f32[?, 2]>");
  EXPECT_EQ(array.ToString(), "{[[1, 2], [3, 4]], [[5, 6]]}");
  EXPECT_EQ(*array.Concat(), List({{1, 2}, {3, 4}, {5, 6}}));
  EXPECT_ERROR(array.Stack(), "tensor 1 is f32[1, 2]");
  EXPECT_ERROR(array.Read(2), "index 2");
  EXPECT_EQ(*TensorArray::Unstack(array[0])->Stack(), array[0]);
  EXPECT_EQ(*TensorArray::Empty(kInt32, {3}).Stack(), Zeros(kInt32, {0, 3}));
}

TEST(Fields, KeepTheirOrder) {
  Fields fields = {{"y", List(1)}, {"x", RaggedList({{2}})}};
  fields.Set("y", List(3));
  EXPECT_EQ(fields.ToString(), "{y: 3, x: [[2]]}");
  EXPECT_EQ(*fields.Get<Tensor>("y"), List(3));
  EXPECT_ERROR(fields.Get<Tensor>("x"), "is the RaggedTensor f32[1, ragged]");
  EXPECT_ERROR(fields.Get("z"), "the fields are \"y\", \"x\"");
  EXPECT_TRUE(fields.Erase("y"));
  EXPECT_EQ(fields.size(), 1);
}

TEST(Variable, ReadsAreSnapshotsAndAssignsAreChecked) {
  Variable w("w", List({1, 2}));
  Variable count("count", List<int64_t>(0));
  Tensor before = w.Read();
  EXPECT_OK(Variable(w).Assign(List({3, 4})));
  EXPECT_EQ(before, List({1, 2}));
  EXPECT_ERROR(AssignVariables({w, count}, {before, List(1)}),
               "cannot assign f32[] to variable \"count\", which is i64[]");
  EXPECT_EQ(ReadVariables({w, w})[1], List({3, 4}));
  EXPECT_TRUE(w.trainable());
  EXPECT_FALSE(count.trainable());
}

}  // namespace
}  // namespace lithe
