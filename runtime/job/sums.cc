// A library's own all-reduce adds in an order of its choosing, so this one only
// has bytes moved. The inputs of each type are laid end to end and cut into
// buckets. Rank i receives block i of everyone's bucket and adds those in rank
// order; then all gather the sums. Each rank sends under twice the inputs'
// size, however many ranks there are.

#include "runtime/job/sums.h"

#include <algorithm>

#include "lithe/status_macros.h"
#include "runtime/call/views.h"
#include "runtime/job/votes.h"
#include "runtime/system/system.h"

namespace lithe::core {
namespace {

// A bucket stays in cache, unless its blocks would be too short for a network.
constexpr int64_t kBucketBytes = int64_t{4} << 20;
constexpr int64_t kLeastBlockBytes = int64_t{256} << 10;
// Up to here, one round in which everyone gets everything is quicker than two.
constexpr int64_t kSmallBytes = 1024;

// A position in the tensors of one type, taken end to end.
class Stream {
 public:
  Stream(absl::Span<const View> views, Element element)
      : views_(views), element_(element) {}

  // Passes the next `bytes` to `visit`, in runs that lie in one tensor.
  template <typename Visit>
  void Advance(int64_t bytes, Visit visit) {
    for (int64_t done = 0; done < bytes;) {
      const View& view = views_[tensor_];
      const int64_t left =
          view.element == element_ ? BytesOf(view) - offset_ : 0;
      const int64_t run = std::min(left, bytes - done);
      if (run > 0) visit(tensor_, offset_, done, run);
      done += run;
      offset_ = run == left ? 0 : offset_ + run;
      tensor_ += run == left;
    }
  }

 private:
  absl::Span<const View> views_;
  Element element_;
  size_t tensor_ = 0;
  int64_t offset_ = 0;
};

template <typename T>
void Add(const T* first, const T* second, T* sum, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sum[i] = WrappingAdd(first[i], second[i]);
}

// There are at least two blocks.
template <typename T>
void AddInOrder(const char* blocks, int ranks, int64_t block_bytes, char* sum) {
  const char* so_far = blocks;
  for (int rank = 1; rank < ranks; ++rank, so_far = sum) {
    Add(reinterpret_cast<const T*>(so_far),
        reinterpret_cast<const T*>(blocks + rank * block_bytes),
        reinterpret_cast<T*>(sum), block_bytes / sizeof(T));
  }
}

class Summer {
 public:
  Summer(Communicator& job, absl::Span<const View> inputs, void* const* outputs)
      : job_(job),
        ranks_(job.rank_count()),
        capacity_(ranks_ *
                  std::max(kLeastBlockBytes, RoundUp(kBucketBytes / ranks_,
                                                     internal::kAlignment))),
        inputs_(inputs),
        outputs_(outputs) {}

  absl::Status Run() {
    // Kept from call to call, as fresh pages cost more than the sums.
    thread_local Tensor memory;
    if (memory.byte_size() < 2 * capacity_) {
      Tensor larger =
          internal::TensorAccess::TryAllocate(kBool, {2 * capacity_});
      if (larger.data() == nullptr) return internal::OutOfMemory(2 * capacity_);
      memory = std::move(larger);
    }
    bucket_ = static_cast<char*>(memory.mutable_data());
    received_ = bucket_ + capacity_;

    uint64_t layout = 0;
    for (const View& input : inputs_) {
      layout = Digest(Digest(layout, static_cast<uint64_t>(input.element)),
                      BytesOf(input));
    }
    LITHE_RETURN_IF_ERROR(Vote(Motion::kSum, layout));
    Sum<float>(Element::kF32);
    Sum<double>(Element::kF64);
    Sum<int32_t>(Element::kI32);
    Sum<int64_t>(Element::kI64);
    return absl::OkStatus();
  }

 private:
  template <typename T>
  void Sum(Element element) {
    int64_t left = 0;
    for (const View& input : inputs_) {
      if (input.element == element) left += BytesOf(input);
    }
    Stream from(inputs_, element), to(inputs_, element);
    for (; left > 0; left -= capacity_) {
      const int64_t bytes = std::min(left, capacity_);
      const bool small = bytes <= kSmallBytes;
      char* packed = small ? received_ + job_.rank() * bytes : bucket_;
      from.Advance(bytes, [&](size_t i, int64_t offset, int64_t at, int64_t n) {
        std::copy_n(static_cast<char*>(inputs_[i].data) + offset, n,
                    packed + at);
      });
      if (small) {
        job_.AllGather(received_, bytes);
        AddInOrder<T>(received_, ranks_, bytes, bucket_);
      } else {
        const int64_t block =
            RoundUp((bytes + ranks_ - 1) / ranks_, internal::kAlignment);
        std::fill(bucket_ + bytes, bucket_ + ranks_ * block, 0);
        job_.AllToAll(bucket_, received_, block);
        AddInOrder<T>(received_, ranks_, block, bucket_ + job_.rank() * block);
        job_.AllGather(bucket_, block);
      }
      to.Advance(bytes, [&](size_t i, int64_t offset, int64_t at, int64_t n) {
        std::copy_n(bucket_ + at, n, static_cast<char*>(outputs_[i]) + offset);
      });
    }
  }

  Communicator& job_;
  const int ranks_;
  const int64_t capacity_;
  const absl::Span<const View> inputs_;
  void* const* const outputs_;
  char* bucket_ = nullptr;
  char* received_ = nullptr;
};

}  // namespace

absl::Status SumOverRanks(absl::Span<const View> inputs, void* const* outputs) {
  if (RankCount() > 1) {
    return Summer(*CurrentCommunicator(), inputs, outputs).Run();
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    internal::CopyBytes(outputs[i], inputs[i].data, BytesOf(inputs[i]));
  }
  return absl::OkStatus();
}

}  // namespace lithe::core
