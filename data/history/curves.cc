// The page of curves: inline SVG, with no script.

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "lithe/history.h"
#include "runtime/files/file.h"

namespace lithe {
namespace {

using absl::StrAppendFormat;

// The plot's edges in a picture of 520 by 320.
constexpr double kLeft = 70;
constexpr double kRight = 500;
constexpr double kTop = 15;
constexpr double kBottom = 275;
// With more epochs, dots would hide the line.
constexpr size_t kMostDots = 60;

constexpr char kStyle[] = R"(
:root { color-scheme: light dark; font: 15px system-ui, sans-serif }
body { max-width: 1100px; margin: 2em auto; padding: 0 1em }
main { display: flex; flex-wrap: wrap; gap: 1.5em }
figure { margin: 0; flex: 0 1 520px }
figcaption b { margin-right: 1em; overflow-wrap: anywhere }
figcaption span { margin-right: 1em; white-space: nowrap }
text { fill: currentColor; font-size: 12px }
line { stroke: #8884 }
path { fill: none; stroke: currentColor; stroke-width: 2 }
circle { fill: currentColor }
.training { color: #2878d0 }
.validation { color: #d9650b }
.validation path { stroke-dasharray: 6 3 }
table { margin-top: 2em; border-collapse: collapse }
th, td { padding: .2em 1em; text-align: right; border-bottom: 1px solid #8884 }
)";

std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"},
                                    {"<", "&lt;"},
                                    {">", "&gt;"},
                                    {"\"", "&quot;"},
                                    {"'", "&#39;"}});
}

// False for NaN, and for what would overflow the arithmetic of an axis.
bool Drawable(double value) { return std::abs(value) < 1e300; }

// The least of 1, 2 or 5 times a power of ten that cuts `range` into at most
// six parts.
double TickStep(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 6)));
  for (double factor : {1, 2, 5}) {
    if (6 * factor * power >= range) return factor * power;
  }
  return 10 * power;
}

struct Axes {
  double X(double epoch) const {
    return kLeft +
           (kRight - kLeft) * (epochs > 1 ? (epoch - 1) / (epochs - 1) : 0.5);
  }
  double Y(double value) const {
    return kBottom - (kBottom - kTop) * (value - low) / (ticks * step);
  }

  double epochs;
  double low;
  double step;
  int ticks;
};

using Curves = std::map<std::string, std::vector<double>>;  // By CSS class.

Axes FitAxes(const Curves& curves, size_t epochs) {
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (const auto& [kind, curve] : curves) {
    for (double value : curve) {
      if (!Drawable(value)) continue;
      low = std::min(low, value);
      high = std::max(high, value);
    }
  }
  if (low > high) low = high = 0;
  if (high - low <= 1e-5 * std::abs(high) + 1e-300) {
    const double margin = std::abs(high) > 1e-290 ? std::abs(high) / 10 : 1;
    low -= margin;
    high += margin;
  }
  const double step = TickStep(high - low);
  low = std::floor(low / step) * step;
  return {static_cast<double>(epochs), low, step,
          static_cast<int>(std::ceil((high - low) / step - 1e-9))};
}

void DrawAxes(const Axes& axes, std::string& page) {
  for (int tick = 0; tick <= axes.ticks; ++tick) {
    const double value =
        (std::round(axes.low / axes.step) + tick) * axes.step + 0.0;
    StrAppendFormat(&page,
                    "<line x1='%g' x2='%g' y1='%.1f' y2='%.1f'/><text x='%g' "
                    "y='%.1f' text-anchor='end'>%.7g</text>\n",
                    kLeft, kRight, axes.Y(value), axes.Y(value), kLeft - 8,
                    axes.Y(value) + 4, value);
  }
  const double step = std::max(1.0, TickStep(axes.epochs / 2));
  for (double epoch = step; epoch <= axes.epochs; epoch += step) {
    StrAppendFormat(&page,
                    "<text x='%.1f' y='%g' text-anchor='middle'>%.0f</text>\n",
                    axes.X(epoch), kBottom + 18, epoch);
  }
  StrAppendFormat(&page,
                  "<text x='%g' y='%g' text-anchor='middle'>epoch</text>",
                  (kLeft + kRight) / 2, kBottom + 38);
}

// A value that cannot be drawn leaves a gap.
void DrawCurve(const Axes& axes, const std::string& kind,
               const std::vector<double>& curve, std::string& page) {
  std::string path;
  StrAppendFormat(&page, "<g class='%s'>\n", kind);
  for (size_t i = 0; i < curve.size(); ++i) {
    if (!Drawable(curve[i])) continue;
    const double x = axes.X(i + 1);
    const double y = axes.Y(curve[i]);
    const bool joined = i > 0 && Drawable(curve[i - 1]);
    StrAppendFormat(&path, "%c%.1f %.1f", joined ? 'L' : 'M', x, y);
    if (joined && curve.size() > kMostDots) continue;
    StrAppendFormat(&page,
                    "<circle cx='%.1f' cy='%.1f' r='3'><title>epoch %d: "
                    "%.6g</title></circle>\n",
                    x, y, i + 1, curve[i]);
  }
  StrAppendFormat(&page, "<path d='%s'/></g>\n", path);
}

void DrawChart(const std::string& name, const Curves& curves, size_t epochs,
               std::string& page) {
  StrAppendFormat(&page, "<figure><figcaption><b>%s</b>", Escaped(name));
  for (const auto& [kind, curve] : curves) {
    StrAppendFormat(&page, " <span class='%s'>%s %s</span>", kind,
                    kind == "training" ? "&mdash;" : "- -", kind);
  }
  StrAppendFormat(&page,
                  "</figcaption>\n<svg viewBox='0 0 520 320' role='img' "
                  "aria-label='%s by epoch'>\n",
                  Escaped(name));
  const Axes axes = FitAxes(curves, epochs);
  DrawAxes(axes, page);
  for (const auto& [kind, curve] : curves) DrawCurve(axes, kind, curve, page);
  page += "</svg></figure>\n";
}

void DrawTable(const History& history, const std::set<std::string>& names,
               std::string& page) {
  page += "<table><tr><th>epoch";
  for (const std::string& name : names) page += "<th>" + Escaped(name);
  for (size_t i = 0; i < history.epochs.size(); ++i) {
    StrAppendFormat(&page, "\n<tr><td>%d", i + 1);
    for (const std::string& name : names) {
      page += "<td>";
      if (!history.epochs[i].contains(name)) continue;
      StrAppendFormat(&page, "%#.5g", history.epochs[i].at(name));
    }
  }
  page += "\n</table>\n";
}

std::set<std::string> NamesIn(const History& history) {
  std::set<std::string> names;
  for (const Figures& figures : history.epochs) {
    for (const auto& [name, value] : figures) names.insert(name);
  }
  return names;
}

std::vector<double> CurveOf(const History& history, const std::string& name) {
  std::vector<double> curve;
  for (const Figures& figures : history.epochs) {
    const auto found = figures.find(name);
    curve.push_back(found == figures.end() ? std::nan("") : found->second);
  }
  return curve;
}

}  // namespace

absl::StatusOr<std::vector<double>> History::Curve(
    const std::string& name) const {
  const std::set<std::string> names = NamesIn(*this);
  if (epochs.empty() || names.contains(name)) return CurveOf(*this, name);
  return absl::NotFoundError(
      absl::StrFormat("the history has no figure \"%s\"; it has %s", name,
                      absl::StrJoin(names, ", ")));
}

std::string CurvesHtml(const History& history, const std::string& title) {
  std::string page = absl::StrFormat(
      "<!DOCTYPE html>\n<html lang='en'>\n<meta charset='utf-8'>\n"
      "<meta name='viewport' content='width=device-width'>\n"
      "<title>%1$s</title>\n<style>%2$s</style>\n<h1>%1$s</h1>\n",
      Escaped(title), kStyle);
  if (history.epochs.empty()) return page + "<p>No epoch has ended yet.\n";

  const std::set<std::string> names = NamesIn(history);
  // The key puts the loss first.
  std::map<std::pair<bool, std::string>, Curves> charts;
  for (const std::string& name : names) {
    const bool validation = name.starts_with(kValidationPrefix);
    const std::string base =
        validation ? name.substr(sizeof(kValidationPrefix) - 1) : name;
    charts[{base != "loss", base}][validation ? "validation" : "training"] =
        CurveOf(history, name);
  }
  page += "<main>\n";
  for (const auto& [key, curves] : charts) {
    DrawChart(key.second, curves, history.epochs.size(), page);
  }
  page += "</main>\n";
  DrawTable(history, names, page);
  return page;
}

absl::Status WriteCurvesHtml(const std::string& path, const History& history,
                             const std::string& title) {
  return internal::WriteFileAtomically(path, {CurvesHtml(history, title)});
}

}  // namespace lithe
