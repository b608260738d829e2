#include "lithe/dataset.h"

#include <atomic>
#include <numeric>
#include <stdexcept>

#include "lithe/npy.h"
#include "lithe/safetensors.h"
#include "tests/files/scratch.h"
#include "tests/runtime/support.h"

namespace lithe {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAreArray;
using Pulled = absl::StatusOr<std::optional<Fields>>;

Ints Iota(int64_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Dataset Range(int64_t count, const std::string& field = "x") {
  return Dataset::FromTensors({{field, Tensor::Vector(Iota(count))}});
}

// Range, with no known size and through one buffer. It ends with `end`.
Dataset Stream(int64_t count, absl::Status end = {},
               const std::string& field = "x") {
  return Dataset::FromGenerator({TensorSpec(field, kInt64, {})}, [=](int64_t) {
    return [=, buffer = Tensor::Scalar<int64_t>(-1)]() mutable -> Pulled {
      if (++*buffer.mutable_data<int64_t>() < count) {
        return Fields{{field, buffer}};
      }
      if (end.ok()) return std::nullopt;
      return end;
    };
  });
}

int64_t X(const Fields& element) {
  return element.Get<Tensor>("x")->Item<int64_t>().value();
}

Ints Xs(const Dataset& dataset, int64_t epoch = 0) {
  Ints values;
  const std::vector<Fields> elements = dataset.ToVector(epoch).value();
  for (const Fields& element : elements) values.push_back(X(element));
  return values;
}

// The field "x" of each element.
std::string Text(const Dataset& dataset, const std::string& field = "x") {
  const auto elements = dataset.ToVector();
  if (!elements.ok()) return ErrorOf(elements);
  if (dataset.size()) {
    EXPECT_EQ(*dataset.size(), std::ssize(*elements));
  }
  std::string text;
  for (const Fields& element : *elements) {
    text += (text.empty() ? "" : " ") + element.Get(field)->ToString();
  }
  return text;
}

std::string Types(const Dataset& dataset) {
  const auto signature = dataset.signature();
  return signature.ok() ? ToString(*signature) : ErrorOf(signature);
}

Dataset Sentences() {
  return Dataset::FromTensors(
      {{"x", RaggedList<int32_t>({{1, 2}, {}, {3, 4, 5}})},
       {"label", List<int32_t>({7, 8, 9})}});
}

TEST(Dataset, SelectsElements) {
  for (const Dataset& five : {Range(5), Stream(5)}) {
    EXPECT_EQ(Text(five.Take(2)), "0 1");
    EXPECT_EQ(Text(five.Skip(3).Take(9)), "3 4");
    EXPECT_EQ(Text(five.Skip(9)), "");
    EXPECT_EQ(Text(five.Skip(3).Repeat(2)), "3 4 3 4");
    EXPECT_EQ(Text(five.Repeat().Skip(9).Take(3)), "4 0 1");
    EXPECT_EQ(Text(five.Repeat(2).Skip(11)), "");
    EXPECT_EQ(Text(five.Filter([](auto& e) { return X(e) % 2; })), "1 3");
    EXPECT_EQ(Text(five.Prefetch(1)), "0 1 2 3 4");
    EXPECT_EQ(Text(five.Window(3)), "[0, 1, 2] [1, 2, 3] [2, 3, 4]");
    EXPECT_EQ(Text(five.Window(2, {.shift = 3})), "[0, 1] [3, 4]");
    EXPECT_EQ(Text(five.Window(2, {.stride = 3})), "[0, 3] [1, 4]");
    EXPECT_EQ(Text(five.Window(6)), "");
    EXPECT_EQ(Text(five.Batch(2)), "[0, 1] [2, 3] [4]");
    EXPECT_EQ(Text(five.Batch(2, {.drop_remainder = true})), "[0, 1] [2, 3]");
    EXPECT_EQ(Text(five.Batch(2).Unbatch()), "0 1 2 3 4");
    EXPECT_EQ(Text(five.Shard(3, 1)), "1 4");
    EXPECT_EQ(Text(five.Batch(4).ShardBatches(3, 0)), "[0, 1] [4]");
    EXPECT_EQ(Text(five.Batch(4).ShardBatches(3, 2)), "[3] []");
  }
}

TEST(Dataset, ShufflesBySeedAndEpoch) {
  const Dataset shuffled = Range(50).Shuffle({.seed = 1});
  EXPECT_THAT(Xs(shuffled), UnorderedElementsAreArray(Iota(50)));
  EXPECT_EQ(Xs(shuffled, 3), Xs(Stream(50).Shuffle({.seed = 1}), 3));
  EXPECT_NE(Xs(shuffled, 0), Xs(shuffled, 1));
  EXPECT_NE(Xs(shuffled), Xs(Range(50).Shuffle({.seed = 2})));
  EXPECT_EQ(Xs(shuffled.Repeat(2).Skip(50)), Xs(shuffled, 1));

  const Ints local = Xs(Range(50).Shuffle({.buffer = 4}));
  EXPECT_THAT(local, UnorderedElementsAreArray(Iota(50)));
  for (int64_t i = 0; i < 50; ++i) EXPECT_LT(local[i], i + 4);
}

TEST(Dataset, ShufflesUniformly) {
  std::map<Ints, int> orders;
  for (int epoch = 0; epoch < 1200; ++epoch)
    ++orders[Xs(Range(3).Shuffle(), epoch)];
  EXPECT_EQ(orders.size(), 6u);
  for (const auto& [order, count] : orders) EXPECT_NEAR(count, 200, 50);
}

TEST(Dataset, SplitsNeverOverlap) {
  const auto [first, second] = Stream(10).Shuffle().Split(0.7);
  EXPECT_EQ(first.size(), 7);
  Ints both = Xs(first, 1);
  for (int64_t x : Xs(second, 2)) both.push_back(x);
  EXPECT_THAT(both, UnorderedElementsAreArray(Iota(10)));
}

// Saved positions rely on these.
TEST(Dataset, KeepsTheOrdersOfSeeds) {
  for (const Dataset& ten : {Range(10), Stream(10)}) {
    EXPECT_THAT(Xs(ten.Shuffle({.seed = 7}), 2),
                ElementsAre(3, 4, 2, 6, 0, 5, 8, 9, 7, 1));
    EXPECT_THAT(Xs(ten.Shuffle({.seed = 7, .buffer = 4}), 2),
                ElementsAre(1, 2, 4, 6, 5, 8, 0, 9, 7, 3));
    EXPECT_EQ(Xs(ten.Shuffle({.buffer = 99})), Xs(ten.Shuffle()));
  }
}

TEST(Dataset, RefusesPartsThatWouldOverlap) {
  const auto same = [](Fields element) { return element; };
  const auto random = [](Fields element, uint64_t) { return element; };
  const auto all = [](const Fields&) { return true; };
  const Dataset shuffled = Range(4).Shuffle();
  for (const Dataset& moving :
       {shuffled, Stream(4).Shuffle({.buffer = 2}), shuffled.Map(same),
        shuffled.Batch(2).Prefetch(), shuffled.Take(3), shuffled.Repeat(1),
        Dataset::Zip({Range(4, "y").Repeat().Take(4), shuffled}),
        Range(4).MapRandom(1, random).Filter(all)}) {
    EXPECT_ERROR(moving.Skip(2).status(), "use Split");
    EXPECT_ERROR(moving.Shard(2, 0).ToVector(), "Shard before Shuffle");
    EXPECT_OK(moving.Take(1).ToVector().status());
  }
  for (const Dataset& fixed : {shuffled.Cache(), shuffled.Split(1).first,
                               Range(4).MapRandom(1, random)}) {
    Ints both = Xs(fixed.Take(2), 1);
    for (int64_t x : Xs(fixed.Skip(2), 2)) both.push_back(x);
    EXPECT_THAT(both, UnorderedElementsAreArray(Iota(4)));
  }
  EXPECT_ERROR(Range(4).Repeat(2).Shuffle().Split(0.5).first.status(),
               "split before Repeat");
  EXPECT_ERROR(Range(4).MapRandom(1, random).Split(0.5).first.status(),
               "split before MapRandom");
  EXPECT_EQ(Range(4).MapRandom(1, random).Cache().Split(0.5).first.size(), 2);
}

// Doubles each element of the field "x", where it lies.
void DoubleInPlace(const Fields& element) {
  const Value& x = *element.Find("x");
  Tensor flat = x.ragged() ? x.ragged()->values() : *x.tensor();
  for (int64_t i = 0; i < flat.size(); ++i) flat.mutable_data<float>()[i] *= 2;
}

TEST(Dataset, NeverChangesItsSource) {
  const auto doubled = [](Fields element) {
    DoubleInPlace(element);
    return element;
  };
  const Dataset rows = Dataset::FromTensors({{"x", List({{1}, {2}})}});
  const Dataset uneven =
      Dataset::FromTensors({{"x", RaggedList({{1}, {2, 3}})}});
  const auto same = [](Fields element) { return element; };
  for (const Dataset& source :
       {rows, uneven, rows.Batch(2).Cache(), uneven.Map(same).Cache(),
        uneven.RaggedBatch(1).Cache(),
        Dataset::FromTensors({{"x", RaggedList({{{1}, {2, 3}}})}}),
        Dataset::FromTensors({{"x", TensorArray({List({1}), List({2})})}}),
        Dataset::FromExamples({{{"x", List({1, 2})}}})}) {
    const std::string before = Text(source);
    const std::string once = Text(source.Map(doubled));
    EXPECT_NE(once, before);
    EXPECT_EQ(Text(source.Map(doubled)), once);
    Text(source.Filter([](const Fields& e) { return DoubleInPlace(e), true; }));
    const std::vector<Fields> elements = source.ToVector().value();
    for (const Fields& element : elements) DoubleInPlace(element);
    EXPECT_EQ(Text(source), before);
  }
}

TEST(Dataset, MapMayReuseItsBuffer) {
  const auto square = [buffer = Tensor::Scalar<int64_t>(0)](Fields e) mutable {
    *buffer.mutable_data<int64_t>() = X(e) * X(e);
    return Fields{{"x", buffer}};
  };
  EXPECT_EQ(Text(Range(3).Map(square).Batch(3)), "[0, 1, 4]");
  EXPECT_EQ(Text(Stream(3).Map(square).Cache()), "0 1 4");
}

TEST(Dataset, InferringASignatureLeavesAPassAlone) {
  int64_t next = 0;  // As one open file, which each pass rewinds.
  const Dataset rewinding =
      Dataset::FromGenerator({TensorSpec("x", kInt64, {})}, [&](int64_t) {
        next = 0;
        return [&]() -> Pulled {
          if (next == 3) return std::nullopt;
          return Fields{{"x", Tensor::Scalar(next++)}};
        };
      });
  EXPECT_EQ(Text(rewinding.Map([](Fields e) { return e; }).Batch(2)),
            "[0, 1] [2]");
}

TEST(Dataset, InferringASignatureNeverLosesElements) {
  const auto same = [](Fields element) { return element; };
  const Signature signature = {TensorSpec("x", kInt64, {})};
  const auto once = [&](int64_t count) {
    const auto next = std::make_shared<int64_t>(0);
    return Dataset::FromGenerator(signature, [=](int64_t) {
      return [=]() -> Pulled {
        if (*next == count) return std::nullopt;
        return Fields{{"x", Tensor::Scalar((*next)++)}};
      };
    });
  };
  for (int64_t count : {3, 100}) {
    EXPECT_ERROR(once(count).Map(same).Batch(2).ToVector(), "only once");
    const Dataset shuffled = once(count).Shuffle().Map(same);
    EXPECT_OK(shuffled.signature().status());
    EXPECT_ERROR(shuffled.ToVector(), "only once");
    EXPECT_EQ(Xs(once(count).Map(same, signature).Batch(2).Unbatch()),
              Iota(count));
  }
}

TEST(Dataset, ShuffleAndSplitReadOnlyWhatIsAskedFor) {
  int reads = 0;
  const auto count = [&](Fields element) { return ++reads, element; };
  const Dataset part = Range(100)
                           .Map(count, {TensorSpec("x", kInt64, {})})
                           .Shuffle()
                           .Split(0.8)
                           .first;
  DatasetIterator iterator(part.Shuffle().Batch(4));
  iterator.Seek(1, 10);
  EXPECT_OK(iterator.Next().status());
  EXPECT_EQ(reads, 8);
}

TEST(Dataset, GivesTheSameByIndexAsInOrder) {
  const Dataset dense =
      Dataset::FromTensors({{"x", List({{1, 2}, {3, 4}, {5, 6}})},
                            {"none", *Tensor::Zeros(kBool, {3, 0})}});
  const Dataset nested = Dataset::FromTensors(
      {{"x", RaggedList<int32_t>({{{1, 2}, {3}}, {}, {{}, {4}, {5, 6}}})}});
  const Dataset even =
      Dataset::FromTensors({{"x", RaggedList({{1}, {2}, {3}})}});
  const auto steps = [](const Dataset& input) -> std::vector<Dataset> {
    const Dataset shuffled = input.Shuffle({.seed = 3, .buffer = 2});
    return {shuffled.Batch(2),
            shuffled.RaggedBatch(2),
            shuffled.RaggedBatch(2, {true, {"x"}}),
            shuffled.PaddedBatch(2),
            input.Skip(1).Shard(2, 1).RaggedBatch(2),
            input.Window(2, {.stride = 2}),
            Dataset::Zip({input, Range(3, "y")}).RaggedBatch(2)};
  };
  for (const Dataset& input : {dense, nested, even, Sentences()}) {
    const Dataset stream = input.Filter([](const Fields&) { return true; });
    const std::vector<Dataset> wanted = steps(stream);
    for (const Dataset& indexed : {input, stream.Cache()}) {
      const std::vector<Dataset> found = steps(indexed);
      for (size_t i = 0; i < wanted.size(); ++i) {
        EXPECT_EQ(found[i].ToVector(1), wanted[i].ToVector(1)) << i;
      }
    }
  }
}

TEST(Dataset, CacheReadsOnce) {
  int reads = 0;
  const Dataset cached =
      Range(3).Filter([&](const Fields&) { return ++reads; }).Cache();
  EXPECT_EQ(Text(cached.Repeat(2)), "0 1 2 0 1 2");
  EXPECT_EQ(reads, 3);
}

TEST(Dataset, StreamsInBoundedMemory) {
  std::atomic<int> reads = 0;
  const Dataset batches = Stream(int64_t{1} << 60)
                              .Filter([&](const Fields&) { return ++reads; })
                              .Shuffle({.buffer = 10})
                              .Batch(5)
                              .Prefetch(2);
  EXPECT_EQ(batches.Take(3).ToVector()->size(), 3u);
  EXPECT_LE(reads, 10 + 5 * (3 + 2));
}

TEST(Dataset, BatchesSequences) {
  EXPECT_EQ(Types(Sentences()), "(x: i32[?], label: i32[])");
  const Dataset ragged = Sentences().RaggedBatch(2);
  EXPECT_EQ(Types(ragged), "(x: i32[batch, ragged], label: i32[batch])");
  EXPECT_EQ(Text(ragged), "[[1, 2], []] [[3, 4, 5]]");
  EXPECT_EQ(Text(ragged.Unbatch()), Text(Sentences()));
  EXPECT_EQ(Text(ragged.ShardBatches(2, 1)), "[[]] []");
  EXPECT_ERROR(Sentences().Batch(2).ToVector(),
               "one element is i32[2] and another is i32[0]; use RaggedBatch");

  const Dataset padded = Sentences().PaddedBatch(2, {.padding = {{"x", -1}}});
  EXPECT_EQ(Types(padded),
            "(x: i32[batch, x_length], x_mask: bool[batch, x_length], label: "
            "i32[batch])");
  EXPECT_EQ(Text(padded), "[[1, 2], [-1, -1]] [[3, 4, 5]]");
  EXPECT_EQ(Text(Sentences().PaddedBatch(2, {.length = 3})),
            "[[1, 2, 0], [0, 0, 0]] [[3, 4, 5]]");
  const Dataset cut =
      Sentences().PaddedBatch(3, {.length = 1, .truncate = true});
  EXPECT_EQ(Text(cut), "[[1], [0], [3]]");
  EXPECT_EQ(Text(cut, "x_mask"), "[[true], [false], [true]]");
  EXPECT_ERROR(Sentences().PaddedBatch(2, {.length = 2}).ToVector(),
               "3 steps, above the length of 2");
  EXPECT_ERROR(Range(2).PaddedBatch(2, {.length = 2}).ToVector(),
               "`sequences`");
}

TEST(Dataset, BatchesNestedRows) {
  const RaggedTensor documents =
      RaggedList<int32_t>({{{1, 2}, {3}}, {}, {{}, {4}, {5, 6}}});
  const Dataset examples = Dataset::FromTensors({{"x", documents}});
  EXPECT_EQ(Types(examples), "(x: i32[?, ragged])");
  EXPECT_EQ(examples.RaggedBatch(3).ToVector()->at(0).Get("x").value(),
            Value(documents));

  const Dataset wide = Dataset::FromExamples(
      {{{"x", List({{1}, {2}})}}, {{"x", List({{3, 4}, {5, 6}})}}});
  EXPECT_EQ(Types(wide.RaggedBatch(2)), "(x: f32[batch, 2, ragged])");
  EXPECT_EQ(Text(wide.RaggedBatch(2).Unbatch()), Text(wide));
  EXPECT_EQ(Types(wide.RaggedBatch(2, {.sequences = {"x"}})),
            "(x: f32[batch, ragged, ragged])");
}

TEST(Dataset, MapKeepsUnknownDimsThatNeverVaried) {
  const auto add = [](Fields element) {
    element.Set("y", element.Get<Tensor>("x")->OneHot(9).value());
    return element;
  };
  EXPECT_EQ(Types(Sentences().Take(1).Map(add)),
            "(x: i32[?], label: i32[], y: f32[?, 9])");
  EXPECT_EQ(Types(Range(4).Batch(2).Map(add)),
            "(x: i64[batch], y: f32[batch, 9])");
  EXPECT_ERROR(Range(1).Map(add, {TensorSpec("x", kInt64, {})}).ToVector(),
               "Map of element 0: it is (x: i64[], y: f32[9])");
  EXPECT_ERROR(Range(1).signature({"label"}), "no field \"label\"");
}

TEST(Dataset, ZipNeedsEqualLengths) {
  EXPECT_EQ(Text(Dataset::Zip({Range(2), Stream(2, {}, "y")}), "y"), "0 1");
  EXPECT_ERROR(Dataset::Zip({Range(3), Range(2, "y")}).status(),
               "part 0 has 3 and part 1 has 2");
  EXPECT_ERROR(Dataset::Zip({Range(3), Stream(2, {}, "y")}).ToVector(),
               "part 1 ends after 2");
  EXPECT_ERROR(Dataset::Zip({Stream(2), Range(3, "y")}).ToVector(),
               "part 0 ends after 2");
  EXPECT_ERROR(Dataset::Zip({Range(1), Range(1)}).ToVector(), "two parts");
}

TEST(Dataset, ZipRefusesPartsThatAreNotShuffledAlike) {
  const Dataset x = Range(8).Shuffle({.seed = 1}), y = Range(8, "y");
  for (const Dataset& labels :
       {y, y.Shuffle({.seed = 2}), y.Shuffle({.seed = 1, .buffer = 3}),
        y.Shuffle({.seed = 1}).Cache()}) {
    EXPECT_ERROR(Dataset::Zip({x, labels}).status(), "Zip first, then Shuffle");
    EXPECT_ERROR(Dataset::Zip({labels.Batch(2), x.Batch(2)}).ToVector(),
                 "not shuffled alike");
  }
  EXPECT_ERROR(Dataset::Zip({x.Split(0.5).first,
                             y.Shuffle({.seed = 2}).Split(0.5).first})
                   .status(),
               "not shuffled alike");

  const Dataset alike = Dataset::Zip({x, y.Shuffle({.seed = 1, .buffer = 99})});
  EXPECT_EQ(Text(alike, "y"), Text(x));
  // Random pairs, a sample of other data, and labels made in a fixed order.
  EXPECT_OK(Dataset::Zip({x, y.Shuffle().Repeat().Take(8)}).status());
  EXPECT_OK(Dataset::Zip({x, Range(20, "y").Shuffle().Take(8)}).status());
  EXPECT_OK(Dataset::Zip({x.Cache(), y}).status());
}

TEST(Dataset, BadArgumentsSurviveLaterSteps) {
  EXPECT_ERROR(Range(3).Batch(0).Shuffle().Take(0).ToVector(), "1 or more");
  EXPECT_ERROR(Range(3).Shard(1, 2).signature(), "shard 2 of 1");
  EXPECT_ERROR(Range(3).Split(80).first.status(), "from 0 to 1");
  EXPECT_ERROR(Range(3).Repeat().Shuffle().status(), "before Repeat");
  EXPECT_ERROR(Range(0).Repeat().Take(1).ToVector(), "no elements");
  EXPECT_ERROR(Range(3).Unbatch().ToVector(), "is a scalar");
  EXPECT_ERROR(
      Dataset::FromTensors({{"x", List({1, 2})}, {"y", List({1})}}).status(),
      "\"x\" has 2 rows, but \"y\" has 1");
  EXPECT_ERROR(
      Dataset::FromExamples({{{"x", List({1})}}, {{"y", List({1})}}}).status(),
      "element 1 is (y: f32[1])");
}

std::vector<Dataset> EveryStep(const Dataset& input) {
  const auto add_seed = [](Fields element, uint64_t seed) {
    element.Set("seed", Tensor::Scalar<int64_t>(seed));
    return element;
  };
  return {input,
          input.MapRandom(1, add_seed),
          input.Filter([](auto& e) { return X(e) != 2; }),
          input.Skip(2).Take(20),
          input.Shuffle().Repeat(3),
          input.Shuffle().Repeat().Take(20),
          input.Cache(),
          input.Shuffle({.buffer = 3}).Batch(2).Prefetch(),
          input.Split(0.3).second,
          input.Window(2, {.shift = 3}),
          input.Batch(3).Unbatch(),
          input.Shard(2, 1),
          input.Batch(3).ShardBatches(2, 1),
          Dataset::Zip({input, Range(7, "y").Shuffle().Repeat().Take(7)})};
}

TEST(Dataset, AnErrorNeverLooksLikeTheEnd) {
  for (const Dataset& dataset :
       EveryStep(Stream(7, absl::DataLossError("bad")))) {
    DatasetIterator iterator(dataset);
    while (iterator.Next().value_or(std::nullopt)) continue;
    EXPECT_ERROR(iterator.Next(), "bad");
  }
  const auto throws = [](const Fields&) -> bool {
    throw std::range_error("no");
  };
  EXPECT_ERROR(Range(1).Filter(throws).Prefetch().ToVector(), "exception: no");
}

TEST(DatasetIterator, ResumesFromEveryPosition) {
  for (const Dataset& input : {Range(7), Stream(7)}) {
    for (const Dataset& dataset : EveryStep(input)) {
      const std::vector<Fields> all = dataset.ToVector(2).value();
      DatasetIterator original(dataset, 2);
      for (size_t index = 0; index <= all.size(); ++index) {
        DatasetIterator resumed(dataset);
        EXPECT_OK(
            Checkpoint()
                .Add(resumed)
                .RestoreFromBuffer(*Checkpoint().Add(original).SaveToBuffer())
                .status());
        for (size_t i = index; i < all.size(); ++i) {
          ASSERT_EQ(resumed.Next().value(), all[i]);
        }
        EXPECT_EQ(resumed.Next().value(), std::nullopt);
        EXPECT_OK(original.Next().status());
      }
    }
  }
}

TEST(DatasetIterator, RefusesAPositionInOtherData) {
  DatasetIterator original(Range(8).Batch(2));
  original.Seek(0, 3);
  const std::string saved = *Checkpoint().Add(original).SaveToBuffer();
  DatasetIterator rebatched(Range(8).Batch(1));
  EXPECT_ERROR(Checkpoint().Add(rebatched).RestoreFromBuffer(saved),
               "an epoch now has 8");
  DatasetIterator shorter(Stream(2));
  EXPECT_OK(Checkpoint().Add(shorter).RestoreFromBuffer(saved).status());
  EXPECT_ERROR(shorter.Next(), "now ends before");
}

TEST(Dataset, ReadsTensorFiles) {
  const Scratch scratch;
  EXPECT_OK(WriteSafetensors(scratch / "a", {{{"x", List({1, 2, 3})},
                                              {"at", List<int64_t>({0, 1, 3})},
                                              {"y", List({5, 6})}}}));
  const Dataset ragged =
      Dataset::FromSafetensors(scratch / "a", {.splits = {{"x", "at"}}});
  EXPECT_EQ(Types(ragged), "(x: f32[?], y: f32[])");
  EXPECT_EQ(Text(ragged), "[1] [2, 3]");
  EXPECT_ERROR(Dataset::FromSafetensors(scratch / "a").status(), "has 3 rows");
  EXPECT_OK(WriteNpy(scratch / "x.npy", List<int64_t>({4, 5})));
  EXPECT_THAT(Xs(Dataset::FromNpy({{"x", scratch / "x.npy"}})),
              ElementsAre(4, 5));
  EXPECT_ERROR(Dataset::FromNpy({{"x", scratch / "none"}}).status(), "none");
}

}  // namespace
}  // namespace lithe
