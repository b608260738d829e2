#include "runtime/products/product.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

#include "lithe/settings.h"
#include "runtime/call/call.h"
#include "runtime/contract/context.h"
#include "runtime/contract/product_hints.h"
#include "runtime/products/transpose.h"
#include "runtime/system/caches.h"
#include "runtime/system/cpu.h"

namespace lithe::core {
namespace {

struct Shape {
  int64_t m, n, k;
  int64_t outer = 1, inner = 1;  // Batch dims.

  int64_t items() const { return outer * inner; }
};

enum Layout { kRows, kColumns, kSliced, kSlicedColumns, kReversed, kSpread };
constexpr int kLayouts = 6;

// A stack of matrices that starts or ends at a page that cannot be touched.
// What lies between its elements is NaN.
template <typename T>
class Operand {
 public:
  Operand(int64_t items, int64_t rows, int64_t columns, Layout layout,
          bool at_end)
      : items_(items), rows_(rows), columns_(columns) {
    const int64_t strides[kLayouts][2] = {{columns, 1},      {1, rows},
                                          {columns + 37, 1}, {1, rows + 131},
                                          {-columns, 1},     {3 * columns, -2}};
    row_stride_ = strides[layout][0];
    column_stride_ = strides[layout][1];
    const int64_t down = std::max<int64_t>(rows - 1, 0) * row_stride_;
    const int64_t across = std::max<int64_t>(columns - 1, 0) * column_stride_;
    item_stride_ =
        rows * columns == 0 ? 0 : std::abs(down) + std::abs(across) + 1;
    size_ = items * item_stride_;

    const int64_t page = sysconf(_SC_PAGESIZE);
    const int64_t usable = (size_ * sizeof(T) + page - 1) / page * page;
    mapped_ = usable + 2 * page;
    pages_ = static_cast<char*>(
        mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(pages_ + page, usable, PROT_READ | PROT_WRITE);
    start_ = at_end ? reinterpret_cast<T*>(pages_ + page + usable) - size_
                    : reinterpret_cast<T*>(pages_ + page);
    std::fill_n(start_, size_, std::numeric_limits<T>::quiet_NaN());
    data_ = start_ - std::min<int64_t>(down, 0) - std::min<int64_t>(across, 0);
  }
  Operand(const Operand&) = delete;
  ~Operand() { munmap(pages_, mapped_); }

  // `values` are row-major.
  void Write(const std::vector<T>& values) {
    const T* next = values.data();
    ForEach([&](T& element) { element = *next++; });
  }
  std::vector<T> Read() {
    std::vector<T> values;
    ForEach([&](T& element) { values.push_back(element); });
    return values;
  }
  int64_t CountNumbers() const {
    return std::count_if(start_, start_ + size_, [](T x) { return x == x; });
  }
  Matrices AsMatrices(int64_t inner) const {
    return {data_,
            row_stride_,
            column_stride_,
            {inner * item_stride_, item_stride_}};
  }

 private:
  template <typename Visit>
  void ForEach(Visit visit) {
    for (int64_t item = 0; item < items_; ++item) {
      for (int64_t i = 0; i < rows_; ++i) {
        T* row = data_ + item * item_stride_ + i * row_stride_;
        for (int64_t j = 0; j < columns_; ++j) visit(row[j * column_stride_]);
      }
    }
  }

  int64_t items_, rows_, columns_;
  int64_t row_stride_, column_stride_, item_stride_, size_, mapped_;
  char* pages_;
  T* start_;
  T* data_;
};

// Doubles each element, so a block that is early, repeated or missed shows.
// Zeros become 1 for the same reason.
template <typename T>
T Finish(T value) {
  return value == 0 ? 1 : 2 * value;
}

template <typename T>
void Epilogue(const int64_t* arguments, int64_t row_begin, int64_t row_end,
              int64_t column_begin, int64_t column_end, void*) {
  const auto& product = *reinterpret_cast<const Product*>(arguments);
  EXPECT_EQ(column_begin % kColumnAlignment, 0);
  EXPECT_TRUE(column_end == product.n || column_end % kColumnAlignment == 0);
  for (int64_t i = row_begin; i < row_end; ++i) {
    T* row = static_cast<T*>(product.c.data) + i * product.c.row_stride;
    for (int64_t j = column_begin; j < column_end; ++j) row[j] = Finish(row[j]);
  }
}

void RunProduct(Product product, bool pack) {
  const absl::Status status = RunWithContext([&](Context* context) {
    if (pack) {
      product.b = {Pack(context, &product)};
      product.b_is_packed |= kPackedB;
    }
    // Streams are never read, so they may point anywhere.
    ProductWithStreams whole = {product, 3, {product.c.data, &product, &whole}};
    if (product.epilogue != nullptr) whole.product.b_is_packed |= kHasStreams;
    Multiply(context, &whole.product);
    if (pack) Release(context, product.b.data);
  });
  EXPECT_TRUE(status.ok()) << status;
}

struct Variant {
  Layout a = kRows, b = kRows, c = kRows;
  bool at_end = true;
  bool pack = false;
  bool epilogue = false;
  int threads = 1;
  CacheSizes caches = {};
};

template <typename T>
class ProductTest : public testing::Test {
 protected:
  static constexpr Element kElement =
      sizeof(T) == 4 ? Element::kF32 : Element::kF64;

  ProductTest() {
    for (CpuLevel level : {CpuLevel::kX86Baseline, CpuLevel::kX86V3,
                           CpuLevel::kX86V4, CpuLevel::kNeon}) {
      if (CpuSupports(level)) levels_.push_back(level);
    }
  }
  ~ProductTest() override { EXPECT_TRUE(SetThreadCount(threads_).ok()); }

  int64_t Draw(int64_t low, int64_t high) {
    return low + random_() % (high - low + 1);
  }

  std::vector<T> DrawValues(int64_t count) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(random_() * 0x1p-31 - 1);
    return values;
  }

  std::vector<T> Compute(CpuLevel level, const Shape& shape,
                         const Variant& variant) {
    const auto [m, n, k, outer, inner] = shape;
    Operand<T> a(shape.items(), m, k, variant.a, variant.at_end);
    Operand<T> b(shape.items(), k, n, variant.b, variant.at_end);
    Operand<T> c(shape.items(), m, n, variant.c, variant.at_end);
    a.Write(a_);
    b.Write(b_);
    Product product = {.level = level,
                       .element = kElement,
                       .m = m,
                       .n = n,
                       .k = k,
                       .b_is_packed = hints_,
                       .epilogue = variant.epilogue ? Epilogue<T> : nullptr,
                       .batch_rank = shape.items() == 1 ? 0 : 2,
                       .batch_dims = {outer, inner},
                       .a = a.AsMatrices(inner),
                       .b = b.AsMatrices(inner),
                       .c = c.AsMatrices(inner)};
    product.epilogue_arguments = reinterpret_cast<const int64_t*>(&product);
    EXPECT_TRUE(SetThreadCount(variant.threads).ok());
    AssumeCacheSizes(variant.caches);
    RunProduct(product, variant.pack);
    AssumeCacheSizes({});
    std::vector<T> values = c.Read();
    EXPECT_EQ(c.CountNumbers(),
              std::ranges::count_if(values, [](T x) { return x == x; }));
    return values;
  }

  // Compares with a plain loop, within the rounding error that the order of
  // summation can cause. Of a large c it checks a sample.
  void ExpectNearPlainLoop(const Shape& shape, const std::vector<T>& c) {
    const auto [m, n, k, outer, inner] = shape;
    const int64_t size = c.size();
    const int64_t gap = 1 + size * k / 500'000;
    for (int64_t at = size - 1; at >= 0; at -= Draw(1, gap)) {
      const int64_t row = at / n * k;
      const int64_t column = at / (m * n) * k * n + at % n;
      long double sum = 0, bound = 0;
      for (int64_t i = 0; i < k; ++i) {
        const long double term =
            static_cast<long double>(a_[row + i]) * b_[column + i * n];
        sum += term;
        bound += std::abs(sum) + std::abs(term);
      }
      ASSERT_LE(std::abs(c[at] - sum),
                bound * std::numeric_limits<T>::epsilon())
          << "element " << at;
    }
  }

  // The plain variant must be right, and random ones must have its very bits.
  void Check(const Shape& shape, int variants, int max_threads = 1) {
    a_ = DrawValues(shape.items() * shape.m * shape.k);
    b_ = DrawValues(shape.items() * shape.k * shape.n);
    for (CpuLevel level : levels_) {
      SCOPED_TRACE(testing::Message()
                   << shape.items() << " of " << shape.m << "x" << shape.n
                   << "x" << shape.k << " on " << CpuLevelName(level));
      const std::vector<T> plain = Compute(level, shape, {});
      ExpectNearPlainLoop(shape, plain);
      for (int i = 0; i < variants; ++i) {
        constexpr Layout kOutputLayouts[] = {kRows, kSliced, kReversed};
        const Variant variant = {
            .a = static_cast<Layout>(Draw(0, kLayouts - 1)),
            .b = static_cast<Layout>(Draw(0, kLayouts - 1)),
            .c = kOutputLayouts[Draw(0, 2)],
            .at_end = Draw(0, 2) != 0,
            .pack = shape.items() == 1 && Draw(0, 3) == 0,
            .epilogue = shape.items() == 1 && Draw(0, 1) == 0,
            .threads = static_cast<int>(Draw(1, max_threads)),
            .caches = {Draw(1, 8) << 14, int64_t{128} << Draw(10, 15)}};
        std::vector<T> expected = plain;
        if (variant.epilogue) {
          for (T& value : expected) value = Finish(value);
        }
        ASSERT_TRUE(Compute(level, shape, variant) == expected)
            << "layouts " << variant.a << variant.b << variant.c << ", pack "
            << variant.pack << ", epilogue " << variant.epilogue << ", threads "
            << variant.threads << ", caches " << variant.caches.level1
            << " and " << variant.caches.level2;
      }
    }
  }

  // Zeros most of a or of b. A packed b is never treated as sparse, so it gives
  // the bits that skipping must match.
  void CheckSparse(const Shape& shape, bool in_a, bool extremes) {
    a_ = DrawValues(shape.m * shape.k);
    b_ = DrawValues(shape.k * shape.n);
    std::vector<T>& sparse = in_a ? a_ : b_;
    std::vector<T>& dense = in_a ? b_ : a_;
    for (T& value : sparse) value *= Draw(0, 19) == 0;
    if (extremes) {
      // The other products underflow, to zeros of either sign.
      for (T& value : a_) value *= std::numeric_limits<T>::min() * 1024;
      for (T& value : b_) value *= std::numeric_limits<T>::min() * 1024;
      for (std::vector<T>* values : {&sparse, &dense}) {
        (*values)[Draw(0, values->size() - 1)] = INFINITY;
        values->back() = NAN;
      }
    }
    const auto same = [](T x, T y) {
      return std::isnan(x) ? std::isnan(y) : std::memcmp(&x, &y, sizeof x) == 0;
    };
    for (CpuLevel level : levels_) {
      for (int layouts = 0; layouts < 4; ++layouts) {
        const Variant variant = {
            .a = layouts & 1 ? kSlicedColumns : kRows,
            .b = layouts & 2 ? kColumns : kReversed,
            .c = layouts == 1 ? kReversed : kSliced,
            .epilogue = !extremes,
            .threads = 1 + layouts,
            .caches = {(layouts + in_a) % 2 == 0 ? 32 << 10 : 48 << 10, 0}};
        EXPECT_TRUE(std::ranges::equal(
            Compute(level, shape, variant),
            Compute(level, shape, {.pack = true, .epilogue = !extremes}), same))
            << shape.m << "x" << shape.n << "x" << shape.k << " on "
            << CpuLevelName(level) << ", layouts " << layouts;
      }
    }
  }

  std::vector<CpuLevel> levels_;
  std::vector<T> a_, b_;
  int64_t hints_ = 0;

 private:
  std::mt19937 random_{1};
  const int threads_ = ThreadCount();
};

using Elements = testing::Types<float, double>;
TYPED_TEST_SUITE(ProductTest, Elements);

TYPED_TEST(ProductTest, EveryTileAndTail) {
  for (int64_t m = 1; m <= 14; ++m) {
    for (int64_t n = 1; n <= 140; n += n < 18 ? 1 : 3) {
      this->Check({m, n, this->Draw(1, 9)}, 2);
    }
  }
}

TYPED_TEST(ProductTest, EmptyAxes) {
  for (const Shape& shape :
       {Shape{0, 5, 3}, Shape{5, 0, 3}, Shape{0, 0, 0}, Shape{7, 19, 0},
        Shape{9, 1, 0}, Shape{300, 900, 0}, Shape{3, 4, 5, 2, 0},
        Shape{3, 4, 0, 2, 2}}) {
    this->Check(shape, 8, 3);
  }
}

TYPED_TEST(ProductTest, SeveralStepsOfEachLoop) {
  for (const Shape& shape :
       {Shape{113, 37, 601}, Shape{5, 601, 530}, Shape{62, 300, 515},
        Shape{1, 1030, 70}, Shape{97, 1100, 9}, Shape{1100, 1, 600},
        Shape{2000, 41, 11}, Shape{55, 64, 300}, Shape{1, 1, 700},
        Shape{512, 20, 40}}) {
    this->Check(shape, 8, 5);
  }
}

TYPED_TEST(ProductTest, FewRowsInEveryLayout) {
  for (int64_t m = 1; m <= 17; ++m) {
    const Shape shape = {m, this->Draw(16, 70), this->Draw(2, 300)};
    this->Check(shape, 0);
    for (CpuLevel level : this->levels_) {
      const auto plain = this->Compute(level, shape, {});
      for (Layout b : {kColumns, kSlicedColumns}) {
        EXPECT_TRUE(this->Compute(level, shape, {.b = b}) == plain)
            << m << "x" << shape.n << "x" << shape.k << " on "
            << CpuLevelName(level);
      }
    }
  }
}

TYPED_TEST(ProductTest, MillionsOfEqualTermsKeepTheirDigits) {
  for (const Shape& shape :
       {Shape{1, 1, 4'000'000}, Shape{2, 3, 1'000'003},
        Shape{3, 2, 300'000, 1, 2}, Shape{2, 2, 16'384, 1, 2}}) {
    this->a_.assign(shape.items() * shape.m * shape.k, 0.1f);
    this->b_.assign(shape.items() * shape.k * shape.n, 1);
    for (CpuLevel level : this->levels_) {
      for (double sum : this->Compute(level, shape, {.threads = 2})) {
        EXPECT_NEAR(sum / shape.k, 0.1, 1e-6) << shape.k;
      }
    }
  }
}

// One chain of k additions would be off by about 0.15 * sqrt(k) epsilons.
TYPED_TEST(ProductTest, ErrorStaysThatOfAShortSum) {
  for (const Shape& shape :
       {Shape{40, 48, 768}, Shape{3, 600, 2000}, Shape{20, 20, 3072, 1, 2}}) {
    const auto [m, n, k, outer, inner] = shape;
    this->a_ = this->DrawValues(inner * m * k);
    this->b_ = this->DrawValues(inner * k * n);
    // Use every digit of a double.
    for (TypeParam& value : this->a_) value /= 3;
    for (CpuLevel level : this->levels_) {
      const std::vector<TypeParam> c = this->Compute(level, shape, {});
      long double errors = 0, sums = 0;
      for (int64_t at = 0; at < m * n; ++at) {
        long double sum = 0;
        for (int64_t i = 0; i < k; ++i) {
          sum += static_cast<long double>(this->a_[at / n * k + i]) *
                 this->b_[i * n + at % n];
        }
        errors += (c[at] - sum) * (c[at] - sum);
        sums += sum * sum;
      }
      EXPECT_LT(std::sqrt(errors / sums),
                2.2 * std::numeric_limits<TypeParam>::epsilon())
          << k << " terms on " << CpuLevelName(level);
    }
  }
}

TYPED_TEST(ProductTest, RunsOfAVeryGreatDepth) {
  for (const Shape& shape : {Shape{7, 19, 33'001}, Shape{9, 1, 40'000, 1, 2},
                             Shape{3, 17, 17'000, 1, 2}}) {
    this->Check(shape, 4, 5);
  }
}

TYPED_TEST(ProductTest, SmallOutputWithGreatDepth) {
  for (const Shape& shape : {Shape{3, 64, 2048}, Shape{1, 1, 40'001},
                             Shape{50, 35, 4099}, Shape{70, 1, 2500}}) {
    this->Check(shape, 6, 5);
  }
}

TYPED_TEST(ProductTest, WeightGradientsOfAnUnknownBatch) {
  this->hints_ = kUnknownDepth;
  for (const Shape& shape : {Shape{50, 70, 513}, Shape{97, 33, 1100}}) {
    this->Check(shape, 4, 9);
  }
}

TYPED_TEST(ProductTest, Batches) {
  for (const Shape& shape : {Shape{33, 29, 16, 2, 4}, Shape{29, 16, 33, 8, 1},
                             Shape{70, 90, 50, 1, 3}, Shape{21, 1, 17, 3, 5},
                             Shape{2, 3, 4, 40, 30}, Shape{1, 1, 45, 3, 7}}) {
    this->Check(shape, 8, 4);
  }
}

TYPED_TEST(ProductTest, RandomShapes) {
  for (int i = 0; i < 40; ++i) {
    this->Check({this->Draw(1, 130), this->Draw(1, 130), this->Draw(1, 130)}, 3,
                33);
  }
}

TYPED_TEST(ProductTest, SkippingZerosChangesNoBitOfASumInParts) {
  this->hints_ = kUnknownDepth;
  this->CheckSparse({67, 131, 1027}, /*in_a=*/true, /*extremes=*/false);
  this->CheckSparse({131, 67, 1027}, /*in_a=*/false, /*extremes=*/true);
}

TYPED_TEST(ProductTest, SkippingZerosChangesNoBit) {
  for (bool extremes : {false, true}) {
    this->CheckSparse({337, 251, 131}, /*in_a=*/true, extremes);
    this->CheckSparse({251, 337, 131}, /*in_a=*/false, extremes);
    this->CheckSparse({67, 256, 421}, /*in_a=*/true, extremes);
  }
}

TYPED_TEST(ProductTest, Transposes) {
  ASSERT_TRUE(SetThreadCount(3).ok());
  for (const auto& dims : std::vector<std::array<int64_t, 3>>{{1, 1, 9},
                                                              {2, 0, 5},
                                                              {3, 7, 3000},
                                                              {2, 9000, 3},
                                                              {40, 17, 5},
                                                              {2, 131, 259},
                                                              {1, 300, 129}}) {
    const auto [items, rows, columns] = dims;
    const auto values = this->DrawValues(items * rows * columns);
    for (CpuLevel level : this->levels_) {
      Operand<TypeParam> from(items, rows, columns, kRows, /*at_end=*/true);
      Operand<TypeParam> to(items, rows, columns, kColumns, /*at_end=*/true);
      from.Write(values);
      EXPECT_TRUE(RunWithContext([&](Context* context) {
                    Transpose(context, level, sizeof(TypeParam), dims.data(),
                              from.AsMatrices(1).data, to.AsMatrices(1).data);
                  }).ok());
      EXPECT_TRUE(to.Read() == values) << rows << "x" << columns;
    }
  }
}

TYPED_TEST(ProductTest, AMatrixTimesItsOwnTransposeHasTheBitsOfACopys) {
  for (const Shape& shape : {Shape{48, 48, 7}, Shape{67, 67, 300},
                             Shape{200, 200, 130}, Shape{50, 50, 20, 1, 3}}) {
    const auto [m, n, k, outer, inner] = shape;
    this->a_ = this->b_ = this->DrawValues(inner * m * k);
    for (int64_t at = 0; at < inner * m * k; ++at) {
      const int64_t item = at / (m * k), row = at / k % m, term = at % k;
      this->b_[(item * k + term) * n + row] = this->a_[at];
    }
    for (CpuLevel level : this->levels_) {
      const std::vector<TypeParam> expected =
          this->Compute(level, shape, {.epilogue = inner == 1});
      Operand<TypeParam> a(inner, m, k, kRows, /*at_end=*/true);
      Operand<TypeParam> c(inner, m, n, kSliced, /*at_end=*/true);
      a.Write(this->a_);
      Product product = {.level = level,
                         .element = this->kElement,
                         .m = m,
                         .n = n,
                         .k = k,
                         .epilogue = inner == 1 ? Epilogue<TypeParam> : nullptr,
                         .batch_rank = inner == 1 ? 0 : 2,
                         .batch_dims = {outer, inner},
                         .a = a.AsMatrices(inner),
                         .b = a.AsMatrices(inner),
                         .c = c.AsMatrices(inner)};
      std::swap(product.b.row_stride, product.b.column_stride);
      product.epilogue_arguments = reinterpret_cast<const int64_t*>(&product);
      RunProduct(product, /*pack=*/false);
      EXPECT_TRUE(c.Read() == expected) << m << " on " << CpuLevelName(level);
    }
  }
}

TYPED_TEST(ProductTest, ZeroStridesRepeatAnElement) {
  // a repeats a row, b a column, and both are shared by the batch.
  constexpr int64_t kM = 15, kN = 21;
  TypeParam a[] = {1, 2, 3, 4, 5}, b[] = {10, 20, 30, 40, 50};
  for (CpuLevel level : this->levels_) {
    std::vector<TypeParam> c(2 * kM * kN);
    RunProduct({.level = level,
                .element = this->kElement,
                .m = kM,
                .n = kN,
                .k = 5,
                .batch_rank = 1,
                .batch_dims = {2},
                .a = {a, 0, 1},
                .b = {b, 1, 0},
                .c = {c.data(), kN, 1, {kM * kN}}},
               /*pack=*/false);
    EXPECT_EQ(c, std::vector<TypeParam>(c.size(), 550));
  }
}

}  // namespace
}  // namespace lithe::core
