// Lists where the window of each pixel lies, as a table of pointers to *runs*
// of adjacent terms. That takes the place of a matrix of windows.
//
// A run is the channels of one tap, or for few channels a whole line of taps.
// Padding points to zeros. The pixels of a transposed convolution with strides
// fall into *phases*, each with its own taps.

#ifndef LITHE_RUNTIME_CONVOLUTIONS_WINDOWS_H_
#define LITHE_RUNTIME_CONVOLUTIONS_WINDOWS_H_

#include <cstdint>

#include "runtime/convolutions/convolution.h"
#include "runtime/convolutions/lookahead.h"

namespace lithe::core::convolutions {

struct WindowTable {
  // Target pixels.
  int64_t rows;
  int64_t runs;
  // Run r of row i is at sources[r * pitch + i].
  const char** sources;
  int64_t pitch;
  char** targets;
  // For each run, its first tap times the depth of the weights.
  int64_t* weight_rows;
};

class Windows {
 public:
  // A table will have up to `rows` rows in each phase, or fewer if the windows
  // are huge.
  Windows(const Convolution& convolution, int64_t rows);

  // The most pixels that one table may cover.
  int64_t pixels() const { return pixels_; }
  int64_t phases() const { return phases_; }
  // Whether some pixels are in no phase, since no tap reaches them.
  bool has_gaps() const { return has_gaps_; }
  int64_t most_runs() const { return most_runs_; }
  int64_t run_terms() const { return run_terms_; }

  // What List needs: memory of the thread's own, and zeros.
  int64_t table_bytes() const { return table_bytes_; }
  int64_t zero_bytes() const;

  WindowTable List(Range pixels, int64_t phase, char* memory,
                   const char* zeros) const;

  // If the convolution does so little with each line of memory that it would
  // wait for them, adds those that the block after this one is likely to need.
  void LookAhead(const WindowTable& table, Range pixels,
                 Lookahead& lookahead) const;

 private:
  class Lister;

  const Convolution& convolution_;
  // Whether a run is a line of taps.
  bool joins_taps_;
  // Between the taps of one phase, on each axis.
  int64_t tap_steps_[kMaxInternalRank];
  int64_t phases_ = 1;
  bool has_gaps_ = false;
  bool waits_for_memory_;
  int64_t most_runs_ = 1;
  int64_t run_terms_;
  int64_t pixels_;
  // Offsets in a table's memory, which starts with the sources.
  int64_t targets_at_;
  int64_t weight_rows_at_;
  int64_t lines_at_;
  int64_t copies_at_;
  int64_t table_bytes_;
};

}  // namespace lithe::core::convolutions

#endif  // LITHE_RUNTIME_CONVOLUTIONS_WINDOWS_H_
