#include "runtime/channels/windows.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

namespace lithe::core::channels {
namespace {

// On short lines, real divisions would take as long as the windows.
int64_t OverStride(int64_t length, int64_t stride) {
  return stride == 1 ? length : stride == 2 ? length / 2 : length / stride;
}

}  // namespace

Windows::Windows(Direction direction, const View& source, const View& target,
                 const int64_t* geometry, const View* splits)
    : direction_(direction),
      same_(geometry[0] != 0),
      rank_(splits != nullptr ? 1 : target.rank - 2),
      source_(static_cast<const char*>(source.data)),
      target_(static_cast<char*>(target.data)),
      channels_(target.dims[target.rank - 1]),
      place_bytes_(channels_ * (target.element == Element::kF32 ? 4 : 8)) {
  for (int64_t i = 0; i + 1 < target.rank; ++i) places_ *= target.dims[i];
  for (int64_t i = 0; i < rank_; ++i) {
    const int64_t* own = geometry + 1 + 4 * i;
    axes_[i] = {own[0], own[1], own[2], own[3], 0, 0};
    taps_ *= axes_[i].size;
    if (splits == nullptr) {
      SetLengths(axes_[i], source.dims[i + 1], target.dims[i + 1]);
    }
  }
  SetPace(source);
  if (splits == nullptr) {
    source_image_ = target_image_ = 1;
    for (int64_t i = 0; i < rank_; ++i) {
      source_image_ *= axes_[i].source_length;
      target_image_ *= axes_[i].target_length;
    }
    return;
  }
  const int of_source = direction == kForward ? 0 : 1;
  source_splits_ = static_cast<const int64_t*>(splits[of_source].data);
  target_splits_ = static_cast<const int64_t*>(splits[1 - of_source].data);
  rows_ = splits->dims[0] - 1;
}

// The lead is a line beyond those that a line reads, or a few places along the
// only one.
void Windows::SetPace(const View& source) {
  constexpr int64_t kLikelyInCache = 64 << 10;
  if (places_ * place_bytes_ < kLikelyInCache) return;
  pace_ = 1 / static_cast<double>(places_);
  for (int64_t i = 0; i + 1 < source.rank; ++i) {
    pace_ *= static_cast<double>(source.dims[i]);
  }
  // Windows far apart skip most of the source, and large ones read it in order.
  if (pace_ > std::min(2.0 * static_cast<double>(taps_), 16.0)) pace_ = 0;
  source_rate_ = static_cast<int64_t>(std::ceil(pace_ * kRateUnit - 0.01));
  const Axis& axis = axes_[std::max<int64_t>(rank_ - 2, 0)];
  const int64_t reach =
      direction_ == kForward
          ? (axis.size - 1) * axis.dilation - axis.before + axis.stride
          : axis.before / axis.stride + 2;
  if (rank_ == 1) {
    target_lead_ = 4096 / place_bytes_ + 16;
    source_lead_ = reach + target_lead_ * axis.stride;
  } else {
    target_lead_ = axes_[rank_ - 1].target_length;
    source_lead_ = reach * axes_[rank_ - 1].source_length;
  }
}

void Windows::LookAhead(int64_t place, Run& run) const {
  const auto level = static_cast<int64_t>(static_cast<double>(place) * pace_);
  run.source_ahead = reinterpret_cast<uintptr_t>(source_) +
                     (level + source_lead_) * place_bytes_;
  run.target_ahead = reinterpret_cast<uintptr_t>(target_) +
                     (place + target_lead_) * place_bytes_;
  run.source_rate = source_rate_;
}

void Windows::SetLengths(Axis& axis, int64_t source, int64_t target) const {
  axis.source_length = source;
  axis.target_length = target;
  if (!same_) return;
  const int64_t input = direction_ == kForward ? source : target;
  const int64_t windows = direction_ == kForward ? target : source;
  const int64_t reach =
      (windows - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1;
  axis.before = std::max<int64_t>(reach - input, 0) / 2;
}

int64_t Windows::ListTaps(const Axis& axis, int64_t index, Tap* taps) const {
  if (direction_ == kForward) {
    int64_t source = index * axis.stride - axis.before;
    for (int64_t tap = 0; tap < axis.size; ++tap, source += axis.dilation) {
      const bool inside = source >= 0 && source < axis.source_length;
      taps[tap] = {inside ? source : kOutside, tap};
    }
    return axis.size;
  }
  const int64_t padded = index + axis.before;
  int64_t count = 0;
  if (axis.dilation == 1) {
    // By windows, since few of them hold a place, however large they are.
    int64_t window =
        std::min(OverStride(padded, axis.stride), axis.source_length - 1);
    for (int64_t tap = padded - window * axis.stride;
         window >= 0 && tap < axis.size; --window, tap += axis.stride) {
      taps[count++] = {window, tap};
    }
    return count;
  }
  for (int64_t tap = 0, start = padded; tap < axis.size && start >= 0;
       ++tap, start -= axis.dilation) {
    const int64_t window = OverStride(start, axis.stride);
    if (window * axis.stride == start && window < axis.source_length) {
      taps[count++] = {window, tap};
    }
  }
  return count;
}

void Windows::Seek(int64_t place, Line& line) const {
  line.axis = axes_[rank_ - 1];
  if (target_splits_ != nullptr) {
    line.indices[0] =
        std::upper_bound(target_splits_, target_splits_ + rows_, place) -
        target_splits_ - 1;
    line.first_place = target_splits_[line.indices[0]];
    return;
  }
  int64_t rest = place / line.axis.target_length;
  line.first_place = rest * line.axis.target_length;
  for (int64_t i = rank_ - 1; i > 0; --i) {
    line.indices[i] = rest % axes_[i - 1].target_length;
    rest /= axes_[i - 1].target_length;
  }
  line.indices[0] = rest;
}

void Windows::Advance(Line& line) const {
  line.first_place += line.axis.target_length;
  int64_t i = rank_ - 1;
  for (; i > 0 && line.indices[i] + 1 == axes_[i - 1].target_length; --i) {
    line.indices[i] = 0;
  }
  ++line.indices[i];
}

void Windows::FindSources(Line& line, Tap* room) const {
  Tap* const sources = line.sources;
  const int64_t row = line.indices[0];
  line.source_count = 1;
  if (target_splits_ != nullptr) {
    sources[0] = {source_splits_[row], 0};
    SetLengths(line.axis, source_splits_[row + 1] - source_splits_[row],
               target_splits_[row + 1] - line.first_place);
    return;
  }
  // Each axis turns every entry into one for each of its taps.
  const int64_t width = line.axis.source_length;
  sources[0] = {row * width, 0};
  for (int64_t i = 0; i + 1 < rank_; ++i) {
    const Axis& axis = axes_[i];
    const int64_t count = ListTaps(axis, line.indices[i + 1], room);
    for (int64_t entry = line.source_count - 1; entry >= 0; --entry) {
      const Tap outer = sources[entry];
      for (int64_t j = 0; j < count; ++j) {
        const Tap inner = room[j];
        sources[entry * count + j] = {
            outer.offset == kOutside || inner.offset == kOutside
                ? kOutside
                : outer.offset * axis.source_length + inner.offset * width,
            outer.number * axis.size + inner.number};
      }
    }
    line.source_count *= count;
  }
}

Run Windows::RunAt(const Line& line, int64_t index, int64_t places,
                   Tap* taps) const {
  Tap* const along = line.sources + taps_;
  const int64_t count = ListTaps(line.axis, index, along);
  int64_t real = 0;
  int64_t padding = taps_;
  for (const Tap outer : std::span(line.sources, line.source_count)) {
    for (const Tap inner : std::span(along, count)) {
      const int64_t number = outer.number * line.axis.size + inner.number;
      if (outer.offset == kOutside || inner.offset == kOutside) {
        taps[--padding] = {0, number};
      } else {
        taps[real++] = {(outer.offset + inner.offset) * place_bytes_, number};
      }
    }
  }
  return RunOf(line, index, places, taps, real, taps_);
}

int64_t Windows::StripSize() const {
  const Axis& axis = axes_[rank_ - 1];
  return axis.stride == 1 && axis.dilation == 1 && axis.size <= kMaxStripSize
             ? axis.size
             : 0;
}

Run Windows::StripAt(const Line& line, int64_t index, int64_t places,
                     Tap* taps) const {
  const Axis& axis = line.axis;
  const bool forward = direction_ == kForward;
  const int64_t first =
      index - (forward ? axis.before : axis.size - 1 - axis.before);
  const int64_t lines = line.source_count;
  int64_t real = 0;
  int64_t padding = lines;
  for (const auto [start, i] : std::span(line.sources, lines)) {
    const int64_t number = forward ? i * axis.size : 1 - (i + 1) * axis.size;
    taps[start == kOutside ? --padding : real++] = {
        (start + first) * place_bytes_, number};
  }
  Run run = RunOf(line, index, places, taps, real, lines);
  run.first_inside = -first;
  run.end_inside = axis.source_length - first;
  return run;
}

Run Windows::RunOf(const Line& line, int64_t index, int64_t places,
                   const Tap* taps, int64_t real, int64_t all) const {
  const Axis& axis = line.axis;
  const bool forward = direction_ == kForward;
  return {.places = places,
          .channels = channels_,
          .source = source_,
          .source_step = (forward ? axis.stride : 1) * place_bytes_,
          .target = target_ + (line.first_place + index) * place_bytes_,
          .target_step = (forward ? 1 : axis.stride) * place_bytes_,
          .taps = taps,
          .real_taps = real,
          .all_taps = forward ? all : real,
          .first_inside = 0,
          .end_inside = 0,
          .extra = nullptr,
          .extra_step = 0,
          .source_ahead = 0,
          .target_ahead = 0,
          .source_rate = 0};
}

// Lines of a few places do not repay the work of finding their taps. Returns
// how many whole images of those to take together from `begin` on, or 0.
int64_t Windows::SmallImagesAt(int64_t begin, int64_t end) const {
  constexpr int64_t kMostPlaces = 64;
  constexpr int64_t kLeastImages = 4;
  constexpr int64_t kBytesAtOnce = 128 << 10;
  if (uses_strips_ || target_image_ == 0 || target_image_ > kMostPlaces ||
      end - begin < kLeastImages * target_image_ ||
      begin % target_image_ != 0) {
    return 0;
  }
  const int64_t bytes = std::max(source_image_, target_image_) * place_bytes_;
  return std::min((end - begin) / target_image_,
                  std::max(kBytesAtOnce / bytes, kLeastImages));
}

// Each run is one place of all the images.
void Windows::CrossImages(Line& line, int64_t images, Tap* taps,
                          absl::FunctionRef<void(Run&)> visit) const {
  const int64_t end = line.first_place + target_image_;
  int64_t ahead = line.first_place + images * target_image_;
  for (; line.first_place < end; Advance(line)) {
    FindSources(line, taps);
    for (int64_t index = 0; index < line.axis.target_length; ++index) {
      Run run = RunAt(line, index, images, taps);
      run.source_step = source_image_ * place_bytes_;
      run.target_step = target_image_ * place_bytes_;
      LookAhead(std::exchange(ahead, ahead + images), run);
      visit(run);
    }
  }
  line.first_place += (images - 1) * target_image_;
  line.indices[0] += images - 1;
}

void Windows::ForEachRun(int64_t begin, int64_t end, void* scratch,
                         absl::FunctionRef<void(Run&)> visit) const {
  Tap* const taps = static_cast<Tap*>(scratch);
  Line line;
  line.sources = taps + taps_;
  Seek(begin, line);
  const Axis& axis = line.axis;
  int64_t done = begin;
  auto run_at = [&](int64_t index, int64_t places) {
    Run run = uses_strips_ ? StripAt(line, index, places, taps)
                           : RunAt(line, index, places, taps);
    LookAhead(std::exchange(done, done + places), run);
    visit(run);
  };
  while (done < end) {
    if (const int64_t images = SmallImagesAt(done, end)) {
      CrossImages(line, images, taps, visit);
      done = line.first_place;
      continue;
    }
    FindSources(line, taps);
    const int64_t first = done - line.first_place;
    const int64_t last = std::min(end - line.first_place, axis.target_length);
    // From `low` to `high`, no tap passes an end of the line.
    const int64_t reach = (axis.size - 1) * axis.dilation - axis.before;
    int64_t low = reach;
    int64_t high = axis.source_length * axis.stride - axis.before;
    int64_t phases = axis.stride;
    if (uses_strips_) {
      low = first;
      high = last;
    } else if (direction_ == kForward) {
      low = OverStride(axis.before + axis.stride - 1, axis.stride);
      high =
          OverStride(axis.source_length - reach + axis.stride - 1, axis.stride);
      phases = 1;
    }
    low = std::clamp(low, first, last);
    high = std::clamp(high, low, last);
    for (int64_t index = first; index < low; ++index) run_at(index, 1);
    for (int64_t index = low; index < std::min(low + phases, high); ++index) {
      run_at(index, OverStride(high - index + phases - 1, phases));
    }
    for (int64_t index = high; index < last; ++index) run_at(index, 1);
    Advance(line);
  }
}

}  // namespace lithe::core::channels
