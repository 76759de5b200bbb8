#include "tools/cli/model_page.h"

#include <fmt/format.h>

#include <numeric>

#include "tools/cli/chart.h"
#include "tools/cli/scores.h"
#include "tools/cli/terminal.h"

namespace sluice::cli {
namespace {

std::string Element(std::string_view tag, std::string_view text, std::string_view attributes = "") {
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attributes, EscapeHtml(Printable(text)));
}

std::string Note(std::string_view text) {
  return text.empty() ? "" : Element("p", text, R"( class="note")");
}

// `rows` is HTML, and the rest are text.
std::string Table(std::string_view title, const std::vector<std::string>& headings,
                  const std::string& rows, std::string_view note = "") {
  if (rows.empty()) return "";
  std::string head;
  for (const std::string& heading : headings) head += Element("th", heading);
  return fmt::format(
      "<figure>{}<table><thead><tr>{}</tr></thead><tbody>{}</tbody></table>{}</figure>",
      Element("figcaption", title), head, rows, Note(note));
}

std::string ScoresTable(const TrainReport& report) {
  std::string rows;
  for (const ScoreRow& row : ScoreRows(report)) {
    rows += fmt::format("<tr{}>{}{}{}</tr>", row.chosen ? R"( class="chosen")" : "",
                        Element("th", row.name), Element("td", FormatScore(row.model)),
                        Element("td", row.trivial ? FormatScore(*row.trivial) : ""));
  }
  return Table(fmt::format("Scores at epoch {} of {}", report.best_epoch, report.epochs.size()),
               {"", "model", report.trivial.name}, rows);
}

std::string LabelsTable(const RunInfo& run) {
  const Breakdown& breakdown = run.report.breakdown;
  const LabelKind kind = run.label_kind;
  const std::string noun = run.target ? "examples" : "nodes";
  const bool real = kind == LabelKind::kReal;
  if (real && breakdown.labels.size() == 1) return "";  // The scores are that column's.
  const std::vector<std::string> names =
      real ? std::vector<std::string>{"rmse", "mae", "trivial-rmse"}
           : std::vector<std::string>{"precision", "recall", "f1"};
  std::string rows;
  for (const LabelScores& one : breakdown.labels) {
    rows += "<tr>" + Element("th", one.label) + Element("td", FormatCount(one.nodes));
    if (!real) rows += Element("td", FormatCount(one.predicted));
    for (const std::string& name : names)
      rows += Element("td", one.scores.contains(name) ? FormatScore(one.scores.at(name)) : "");
    rows += "</tr>";
  }
  const std::string_view unit = real ? "column" : (kind == LabelKind::kClass ? "class" : "label");
  return Table(fmt::format("By {}, on the {} {}", unit, Name(breakdown.split), noun),
               real ? std::vector<std::string>{"", noun, "rmse", "mae", "rmse of the mean"}
                    : std::vector<std::string>{"", noun, "predicted", "precision", "recall", "f1"},
               rows,
               breakdown.other_labels == 0
                   ? ""
                   : fmt::format("{} more are not listed.", FormatCount(breakdown.other_labels)));
}

// A cell is shaded by its share of its row: blue where the model is right, and orange where not.
std::string ConfusionTable(const Breakdown& breakdown) {
  const size_t size = breakdown.confusion.size();
  const size_t named = std::min({size, Breakdown::kMostConfused, breakdown.labels.size()});
  std::vector<std::string> headings = {""};
  for (size_t i = 0; i < size; ++i)
    headings.push_back(i < named ? breakdown.labels[i].label : "the rest");
  std::string rows;
  for (size_t i = 0; i < size; ++i) {
    const std::vector<uint64_t>& counts = breakdown.confusion[i];
    const uint64_t nodes = std::max<uint64_t>(std::reduce(counts.begin(), counts.end()), 1);
    rows += "<tr>" + Element("th", headings[i + 1]);
    for (size_t j = 0; j < counts.size(); ++j) {
      const std::string_view colour = i != j ? "d9730d" : (i < named ? "2a78d6" : "888888");
      rows +=
          Element("td", FormatCount(counts[j]),
                  fmt::format(R"( style="background:#{}{:02x}")", colour, 128 * counts[j] / nodes));
    }
    rows += "</tr>";
  }
  return Table("Confusion", headings, rows, "Rows are true classes, and columns predicted ones.");
}

}  // namespace

std::string ModelSection(const RunInfo& run) {
  if (run.embed) return "";
  const TrainReport& report = run.report;
  std::string html;
  for (const std::string& advice : report.advice)
    html += Element("p", advice, R"( class="advice")");
  if (!run.finished) html += Note("The model is tested when training finishes.");
  if (const std::string text = DescribeRarerClass(report); !text.empty())
    html += Element("p", text + ".");
  if (const std::string text = DescribeLeftOut(report); !text.empty())
    html += Element("p", "Not scored: " + text + ".");
  return fmt::format(R"({}<div class="tables">{}{}{}</div>)", html, ScoresTable(report),
                     LabelsTable(run), ConfusionTable(report.breakdown));
}

}  // namespace sluice::cli
