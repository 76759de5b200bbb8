#include "storage/format/option_table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace sluice {

void RefuseIf(bool wrong, std::string_view why) {
  if (wrong) Fail(ErrorKind::kUsage, "{}", why);
}

void CheckFlag(bool ok, std::string_view flag, double value, std::string_view rule) {
  if (!ok || !std::isfinite(value))
    Fail(ErrorKind::kUsage, "{} is {}, but must be {}", flag, value, rule);
}

Option& Option::Must(bool ok, std::string_view rule) {
  if (broken_limit_.empty() && !value_.is_null() && !(ok && std::isfinite(number())))
    broken_limit_ = rule;
  return *this;
}

Option& Option::Within(double least, double most) {
  return Must(number() >= least && number() <= most, fmt::format("from {} to {}", least, most));
}

Option& Option::Positive() { return Must(number() > 0, "positive"); }

Option& Option::NotNegative() { return Must(number() >= 0, "at least 0"); }

Option& Option::Among(const std::string& choices) {
  flag_.type = choices;
  flag_.set = [choices, set = flag_.set](std::string_view text) {
    RequireChoice(text, choices);
    set(text);
  };
  const std::string word = fmt::format("|{}|", value_.is_null() ? "" : value_.get<std::string>());
  return Must(fmt::format("|{}|", choices).find(word) != std::string::npos, "one of " + choices);
}

Option& Option::GoesWith(const Condition& condition) {
  condition_ = condition;
  return *this;
}

Option& Option::Negated() {
  value_ = !value_.get<bool>();
  flag_.set = [set = flag_.set](std::string_view text) {
    set(FromText<bool>(text) ? "false" : "true");
  };
  load_ = [load = load_](const Path& path, const Json& json) { load(path, !json.get<bool>()); };
  return *this;
}

Option& Option::Required() {
  flag_.required = true;
  return Shown("");
}

Option& Option::Takes(Flag::Form form) {
  flag_.form = form;
  if (form == Flag::Form::kSwitch) flag_.type.clear();
  return *this;
}

Option& Option::Shown(std::string text) {
  flag_.shown = std::move(text);
  return *this;
}

Option& Option::SavedAs(std::string key) {
  key_ = std::move(key);
  return *this;
}

Option& OptionTable::Add(Flag flag) {
  Option& row = rows_.emplace_back();
  row.key_ = flag.name.substr(2);
  std::ranges::replace(row.key_, '-', '_');
  row.flag_ = std::move(flag);
  row.flag_.section = section_;
  return row;
}

std::vector<Flag> OptionTable::flags() const {
  std::vector<Flag> flags;
  for (const Option& row : rows_)
    if (row.flag_.set) flags.push_back(row.flag_);
  return flags;
}

void OptionTable::Check(const OptionTable& defaults) const {
  for (size_t i = 0; i < rows_.size(); ++i) {
    const Option& row = rows_[i];
    if (!row.condition_.holds && row.value_ != defaults.rows_.at(i).value_) FailAlone(row);
    if (row.broken_limit_.empty()) continue;
    Fail(ErrorKind::kUsage, "{} is {}, but must be {}", row.flag_.name,
         row.value_.is_number_float() ? fmt::format("{}", row.number()) : row.value_.dump(),
         row.broken_limit_);
  }
}

// The message names the row's fellows too, if they are few, so that one attempt finds them all.
void OptionTable::FailAlone(const Option& row) const {
  constexpr size_t kMostNamed = 3;
  const std::string_view words = row.condition_.words;
  std::vector<std::string_view> names;
  for (const Option& other : rows_)
    if (other.condition_.words == words) names.emplace_back(other.flag_.name);
  if (names.size() == 1 || names.size() > kMostNamed)
    Fail(ErrorKind::kUsage, "{} goes with {}", row.flag_.name, words);
  Fail(ErrorKind::kUsage, "{} and {} go with {}", fmt::join(names.begin(), names.end() - 1, ", "),
       names.back(), words);
}

Json OptionTable::Save(Effect effect) const {
  Json json = Json::object();
  for (const Option& row : rows_)
    if (row.flag_.effect == effect && row.load_) json[row.key_] = row.value_;
  return json;
}

void OptionTable::Load(Effect effect, const Path& path, const Json& json) const {
  for (const Option& row : rows_) {
    if (row.flag_.effect == effect && row.load_ && json.contains(row.key_))
      row.load_(path, json.at(row.key_));
  }
}

}  // namespace sluice
