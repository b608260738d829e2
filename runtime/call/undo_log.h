// What a call has overwritten in its variables, for a failure to put back.

#ifndef LITHE_RUNTIME_CALL_UNDO_LOG_H_
#define LITHE_RUNTIME_CALL_UNDO_LOG_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <new>

namespace lithe::core {

// Its records are blocks of the call's heap, and go when that is reset.
class UndoLog {
 public:
  // After it come the offsets of `count` runs, and then the `bytes` of each.
  struct Entry {
    int64_t* offsets() { return reinterpret_cast<int64_t*>(this + 1); }
    char* Run(int64_t index) {
      return reinterpret_cast<char*>(offsets() + count) + index * bytes;
    }
    // The runs of a table lie in no order that the processor could foresee.
    void Fill(const char* variable, int64_t begin, int64_t end) {
      constexpr int64_t kAhead = 16;
      constexpr int64_t kLineBytes = 64;
      const int64_t requested = std::min(bytes, 4 * kLineBytes);
      for (int64_t run = begin; run < end; ++run) {
        const char* ahead =
            variable + offsets()[std::min(run + kAhead, end - 1)];
        for (int64_t at = 0; at < requested; at += kLineBytes) {
          __builtin_prefetch(ahead + at);
        }
        std::memcpy(Run(run), variable + offsets()[run], bytes);
      }
    }

    Entry* older;
    int64_t count;
    int64_t bytes;
  };

  // A variable that the call may write before its commit.
  struct Loan {
    char* data;
    int64_t bytes;
    int64_t logged_bytes = 0;
    bool logged_whole = false;
    Entry* newest = nullptr;
    Loan* next = nullptr;
  };

  void Add(Loan* loan) {
    loan->next = loans_;
    Publish();
    loans_ = loan;
  }

  // The variable that starts at `data`, or null.
  Loan* Find(const void* data) const {
    Loan* loan = loans_;
    while (loan != nullptr && loan->data != data) loan = loan->next;
    return loan;
  }

  // Records `count` runs of `bytes`. Once a log would outgrow its variable, it
  // takes the whole instead and needs no more, however long a loop runs.
  // `share(count, bytes, save)` calls `save` on ranges that cover the runs.
  template <typename OffsetOf, typename Allocate, typename Share>
  static void Save(Loan& loan, int64_t count, int64_t bytes, OffsetOf offset_of,
                   Allocate allocate, Share share) {
    constexpr int64_t kOffsetBytes = sizeof(int64_t);
    constexpr int64_t kBlockOverhead = 128;
    if (loan.logged_whole || count == 0 || bytes == 0) return;
    const bool whole =
        count > (loan.bytes - loan.logged_bytes) / (bytes + kOffsetBytes);
    if (whole) {
      count = 1;
      bytes = loan.bytes;
    }
    const int64_t size = count * (bytes + kOffsetBytes);
    auto* entry = new (allocate(int64_t{sizeof(Entry)} + size))
        Entry{loan.newest, count, bytes};
    share(count, bytes, [&](int64_t begin, int64_t end) {
      for (int64_t run = begin; run < end; ++run) {
        entry->offsets()[run] = whole ? 0 : offset_of(run);
      }
      entry->Fill(loan.data, begin, end);
    });
    Publish();
    loan.newest = entry;
    loan.logged_bytes += size + kBlockOverhead;
    loan.logged_whole = whole;
  }

  void Undo() {
    for (; loans_ != nullptr; loans_ = loans_->next) {
      for (Entry* entry = loans_->newest; entry; entry = entry->older) {
        for (int64_t run = 0; run < entry->count; ++run) {
          std::memcpy(loans_->data + entry->offsets()[run], entry->Run(run),
                      entry->bytes);
        }
      }
    }
  }

  void Forget() { loans_ = nullptr; }

 private:
  // The child of a fork reads the log as it was at any moment.
  static void Publish() { std::atomic_signal_fence(std::memory_order_seq_cst); }

  Loan* loans_ = nullptr;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CALL_UNDO_LOG_H_
