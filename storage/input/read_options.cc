#include "storage/input/read_options.h"

#include <algorithm>
#include <cctype>
#include <ranges>

namespace sluice {
namespace {

FileFormat FormatFromText(std::string_view text) {
  if (text == "csv" || text == "tsv") return FileFormat::kText;
  return FromText<FileFormat>(text);
}

// A separator or a decimal mark, as it is or by its name.
std::string MarkFromText(std::string_view text) {
  const std::map<std::string_view, std::string> names = {
      {"comma", ","}, {"tab", "\t"}, {"\\t", "\t"}, {"semicolon", ";"},
      {"space", " "}, {"bar", "|"},  {"point", "."}};
  if (const auto named = names.find(text); named != names.end()) return named->second;
  if (text.empty() || (text.size() > 1 &&
                       std::ranges::any_of(text, [](uint8_t c) { return std::isalpha(c) != 0; })))
    RejectText("is not punctuation, or comma, tab, semicolon, space, bar or point");
  return std::string(text);
}

bool YesOrNo(std::string_view text) {
  if (text != "yes" && text != "no") RejectText("is not yes or no");
  return text == "yes";
}

std::vector<Flag> ReadFlagsOf(ReadOptions& read, Effect effect) {
  OptionTable table;
  table.Add("--format", read.format, effect,
            JoinChoices(NamesOf(FileFormat{}) | std::views::drop(1)), "NAME", FormatFromText);
  table.Add("--separator", read.separator, effect,
            "Such as ::, or comma, tab, semicolon, space or bar", "TEXT", MarkFromText);
  table.Add("--header", read.header, effect, "Whether the first row names the columns", "yes|no",
            YesOrNo);
  table.Add("--skip-lines", read.skip_lines, effect, "Lines above the table");
  table.Add("--comments", read.comments, effect, "What starts a comment line, or none [#%]",
            "CHARS", [](std::string_view text) { return std::string(text == "none" ? "" : text); });
  table.Add("--decimal", read.decimal, effect, "The decimal mark", "point|comma",
            [](std::string_view text) { return MarkFromText(text)[0]; });
  table.Add("--encoding", read.encoding, effect,
            "Such as windows-1252 [UTF-8, or what a byte order mark says]", "NAME",
            FromText<std::string>);
  table.Add("--edge-axis", read.edge_axis, effect, "Whether an array of edges is (E, 2) or (2, E)");
  return table.flags();
}

}  // namespace

void AddReadRows(OptionTable& table, const std::map<std::string, ReadOptions*>& inputs,
                 Effect effect) {
  std::vector<Flag> flags = ReadFlagsOf(*inputs.begin()->second, effect);
  for (size_t i = 0; i < flags.size(); ++i) {
    flags[i].set = [inputs, effect, i](std::string_view text) {
      const auto named = std::ranges::find_if(
          inputs, [&](const auto& input) { return text.starts_with(input.first + "="); });
      if (named != inputs.end())
        return ReadFlagsOf(*named->second, effect)[i].set(text.substr(named->first.size() + 1));
      for (const auto& [name, read] : inputs) ReadFlagsOf(*read, effect)[i].set(text);
    };
    table.Add(flags[i]).Takes(Flag::Form::kRepeated);
  }
}

void CheckOptions(const ReadOptions& options) {
  RefuseIf(options.decimal != 0 && options.decimal != '.' && options.decimal != ',',
           "--decimal must be point or comma");
  RefuseIf(options.separator.find_first_of("\"\n\r") != std::string::npos,
           "--separator cannot be a quote or a line end");
}

}  // namespace sluice
