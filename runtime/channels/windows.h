// Cuts the places of a tensor into runs that have the same taps.

#ifndef LITHE_RUNTIME_CHANNELS_WINDOWS_H_
#define LITHE_RUNTIME_CHANNELS_WINDOWS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/channels/loops.h"
#include "runtime/contract/context.h"

namespace lithe::core::channels {

class Windows {
 public:
  // Forward, the target is the windows and the source is what they slide over.
  // Backward, each place of that takes from the windows that hold it.
  enum Direction { kForward, kBackward };

  // Both views are `[batch, space..., channels]`, or with `splits` the flat
  // values of ragged rows. `geometry` says whether the padding is `same`, and
  // then has a size, a stride, a dilation and the padding before for each space
  // axis. `splits` are those of the input, then those of the windows.
  Windows(Direction direction, const View& source, const View& target,
          const int64_t* geometry, const View* splits);

  // Of the target.
  int64_t places() const { return places_; }
  int64_t channels() const { return channels_; }
  int64_t taps() const { return taps_; }
  int64_t place_bytes() const { return place_bytes_; }
  int64_t scratch_bytes() const {
    return 3 * taps_ * static_cast<int64_t>(sizeof(Tap));
  }

  // The size of the window on the last axis if runs can be strips, else 0.
  int64_t StripSize() const;
  // Makes them strips. Backward, a line's taps come last first, so each is
  // numbered by the negative of its number, and the padding is taken for zeros.
  void UseStrips() { uses_strips_ = true; }

  // Visits runs that together have the places from `begin` to `end`. All but
  // their `extra` is set, and they depend on shapes and that range alone.
  void ForEachRun(int64_t begin, int64_t end, void* scratch,
                  absl::FunctionRef<void(Run&)> visit) const;

 private:
  struct Axis {
    int64_t size;
    int64_t stride;
    int64_t dilation;
    int64_t before;
    int64_t source_length;
    int64_t target_length;
  };
  // The places of the target that differ only on the last space axis.
  struct Line {
    Axis axis;
    int64_t first_place;
    // The positions in the window on the other axes, as ListTaps gives them.
    // An offset is the first place of that line of the source.
    Tap* sources;
    int64_t source_count;
    // Its image or ragged row, then its index on each of the other axes.
    int64_t indices[kMaxInternalRank];
  };
  static constexpr int64_t kOutside = -1;

  void SetPace(const View& source);
  void SetLengths(Axis& axis, int64_t source, int64_t target) const;
  // Writes the taps of the target's `index` on one axis, in rising order, and
  // returns how many there are. An offset is an index of the source, or forward
  // kOutside for padding.
  int64_t ListTaps(const Axis& axis, int64_t index, Tap* taps) const;
  void LookAhead(int64_t place, Run& run) const;
  void Seek(int64_t place, Line& line) const;
  void Advance(Line& line) const;
  // Completes a line that one of those has moved.
  void FindSources(Line& line, Tap* room) const;
  Run RunAt(const Line& line, int64_t index, int64_t places, Tap* taps) const;
  Run StripAt(const Line& line, int64_t index, int64_t places, Tap* taps) const;
  Run RunOf(const Line& line, int64_t index, int64_t places, const Tap* taps,
            int64_t real, int64_t all) const;
  int64_t SmallImagesAt(int64_t begin, int64_t end) const;
  void CrossImages(Line& line, int64_t images, Tap* taps,
                   absl::FunctionRef<void(Run&)> visit) const;

  Direction direction_;
  bool uses_strips_ = false;
  bool same_;
  int64_t rank_;
  Axis axes_[kMaxInternalRank];
  const char* source_;
  char* target_;
  // Null unless the rows are ragged.
  const int64_t* source_splits_ = nullptr;
  const int64_t* target_splits_ = nullptr;
  int64_t rows_ = 0;
  int64_t places_ = 1;
  // The places of one image, or 0 for ragged rows.
  int64_t source_image_ = 0;
  int64_t target_image_ = 0;
  int64_t channels_;
  int64_t place_bytes_;
  int64_t taps_ = 1;
  // Places of the source for each of the target.
  double pace_ = 0;
  int64_t source_rate_ = 0;
  // How many places further on each is requested.
  int64_t source_lead_ = 0;
  int64_t target_lead_ = 0;
};

}  // namespace lithe::core::channels

#endif  // LITHE_RUNTIME_CHANNELS_WINDOWS_H_
