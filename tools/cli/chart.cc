#include "tools/cli/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace sluice::cli {
namespace {

constexpr double kWidth = 480;
constexpr double kHeight = 240;
constexpr double kLeft = 76;
constexpr double kRight = kWidth - 36;
constexpr double kTop = 12;
constexpr double kBottom = kHeight - 28;
constexpr size_t kMostDots = 40;

// Round values that span some others.
struct Axis {
  Axis(double least, double most, double unit, double least_step) {
    const double rough =
        std::max((most > least ? most - least : std::max(std::abs(most), unit)) / 4, least_step) /
        unit;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = unit * power *
           (rough <= power ? 1 : (rough <= 2 * power ? 2 : (rough <= 5 * power ? 5 : 10)));
    first = std::floor(least / step) * step;
    steps = std::max(1, static_cast<int>(std::ceil((most - first) / step)));
  }

  double At(int index) const { return first + (index * step); }
  double Place(double value, double from, double to) const {
    return std::lerp(from, to, (value - first) / (steps * step));
  }

  double step;
  double first;
  int steps;
};

std::string Figure(std::string_view title, const std::string& legend, double height,
                   const std::string& body) {
  return fmt::format(
      R"(<figure><figcaption>{0}{1}</figcaption><svg viewBox="0 0 {2} {3}" role="img" aria-label="{0}">{4}</svg></figure>)",
      EscapeHtml(title), legend, kWidth, height, body);
}

}  // namespace

std::string EscapeHtml(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    escaped += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

std::string LineChart(std::string_view title, const std::vector<Series>& lines, const Label& x,
                      const Label& y, bool from_zero, double unit) {
  std::vector<double> xs;
  std::vector<double> ys(from_zero ? 1 : 0);
  for (const Series& line : lines) {
    for (const auto& [across, up] : line.points) {
      xs.push_back(across);
      ys.push_back(up);
    }
  }
  if (xs.empty()) return "";
  const bool whole =
      std::ranges::all_of(xs, [](double value) { return value == std::floor(value); });
  const Axis across(std::ranges::min(xs), std::ranges::max(xs), 1, whole ? 1 : 0);
  const Axis up(std::ranges::min(ys), std::ranges::max(ys), unit, 0);
  std::string body;
  for (int i = 0; i <= up.steps; ++i) {
    body += fmt::format(
        R"(<path class="grid" d="M{0} {2:.1f}H{1}"/><text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4}</text>)",
        kLeft, kRight, up.Place(up.At(i), kBottom, kTop), kLeft - 8, EscapeHtml(y(up.At(i))));
  }
  for (int i = 0; i <= across.steps; ++i) {
    body += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)",
                        across.Place(across.At(i), kLeft, kRight), kHeight - 8,
                        EscapeHtml(x(across.At(i))));
  }
  std::string legend;
  for (size_t i = 0; i < lines.size(); ++i) {
    std::string points;
    for (const auto& [a, b] : lines[i].points) {
      const double left = across.Place(a, kLeft, kRight);
      const double top = up.Place(b, kBottom, kTop);
      points += fmt::format("{:.1f},{:.1f} ", left, top);
      if (lines[i].points.size() > kMostDots) continue;
      body += fmt::format(
          R"(<circle class="s{}" cx="{:.1f}" cy="{:.1f}" r="3"><title>{}</title></circle>)", i,
          left, top, EscapeHtml(x(a) + ": " + y(b)));
    }
    body += fmt::format(R"(<polyline class="s{}" points="{}"/>)", i, points);
    if (lines.size() > 1)
      legend += fmt::format(R"( <span class="s{}">{}</span>)", i, EscapeHtml(lines[i].name));
  }
  return Figure(title, legend, kHeight, body);
}

std::string BarChart(std::string_view title,
                     const std::vector<std::pair<std::string, double>>& bars, const Label& value) {
  constexpr double kStart = 140;
  constexpr double kRow = 26;
  double most = 0;
  for (const auto& [name, size] : bars) most = std::max(most, size);
  std::string body;
  double top = 4;
  for (const auto& [name, size] : bars) {
    if (size <= most / 1000) continue;
    const double width = (kWidth - kStart - 90) * size / most;
    body += fmt::format(
        R"(<text x="{}" y="{}" text-anchor="end">{}</text><rect class="s0" x="{}" y="{}" width="{:.1f}" height="18"/><text x="{:.1f}" y="{}">{}</text>)",
        kStart - 8, top + 13, EscapeHtml(name), kStart, top, width, kStart + width + 6, top + 13,
        EscapeHtml(value(size)));
    top += kRow;
  }
  return Figure(title, "", top, body);
}

}  // namespace sluice::cli
