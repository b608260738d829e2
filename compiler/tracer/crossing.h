// Carries values across the border of a branch, a loop or a function: as their
// bare values, followed by the parts of their masks and, for probabilities, by
// their logarithms. Those that nothing uses are dead code.

#ifndef LITHE_COMPILER_TRACER_CROSSING_H_
#define LITHE_COMPILER_TRACER_CROSSING_H_

#include <functional>
#include <string_view>
#include <vector>

#include "compiler/tracer/logarithms.h"
#include "compiler/tracer/masks.h"
#include "lithe/internal/structure.h"

namespace lithe::internal {

class Crossing {
 public:
  struct Note {
    // Here `real` only shows the axes.
    MaskParts parts;
    // The lost mask, if any.
    Expr lost;
    std::string_view probabilities;
    // Whether logarithms have places, and whether these hold them on all paths.
    bool packs_logarithms = false;
    bool has_logarithms = false;
    ProbabilityNotes to_bypass;
  };

  Crossing(const char* name, Location loc) : name_(name), location_(loc) {}

  std::vector<Note>& notes() { return notes_; }

  // Parts take the dims of their value on the axes that `stretched` gives.
  Flat Pack(
      const Flat& values,
      const std::function<AxisSet(size_t, const Expr&)>& stretched = nullptr);

  // Packs other values in the form that Pack() chose. Where a mask does not fit
  // that, `misfit` may say so; by default the mask is lost.
  Flat PackAlike(const Flat& values,
                 const std::function<bool(size_t)>& misfit = nullptr);

  // `adjust` turns a part of the packed value into one of the unpacked.
  Flat Unpack(
      const Flat& packed,
      const std::function<void(size_t, MaskPart&)>& adjust = nullptr) const;

  // A lost mask of the state, which later trips may have spread to any result.
  Expr AnyLost() const;

 private:
  // Appends both scales, if `x` has them.
  bool PackLogarithms(const Expr& x, Note& note, Flat& packed) const;
  // Returns whether every part of the mask of `x` has found a place.
  bool PackPartsAlike(const Expr& x, Note& note, Flat& packed) const;

  const char* name_;
  Location location_;
  std::vector<Note> notes_;
};

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_CROSSING_H_
