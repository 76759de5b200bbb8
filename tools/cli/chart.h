// Charts as inline SVG, which take their colours from the page's classes.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace sluice::cli {

// Makes `text` safe as an element's text and inside a quoted attribute.
std::string EscapeHtml(std::string_view text);

struct Series {
  std::string name;
  std::vector<std::pair<double, double>> points;
};

using Label = std::function<std::string(double)>;

// A figure of up to two lines. `unit` is what the vertical axis counts in round multiples of.
std::string LineChart(std::string_view title, const std::vector<Series>& lines, const Label& x,
                      const Label& y, bool from_zero, double unit = 1);

std::string BarChart(std::string_view title,
                     const std::vector<std::pair<std::string, double>>& bars, const Label& value);

}  // namespace sluice::cli
