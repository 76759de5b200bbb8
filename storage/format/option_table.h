// One table for each struct of options, with a row for each option:
//
//   OptionTable OptionTableOf(TrainOptions& options) {
//     OptionTable table;
//     table.Section("Strategy");
//     table.Add("--staleness", options.staleness, Effect::kAnswer, "Steps under way")
//         .Within(0, 3)
//         .GoesWith({options.strategy == Strategy::kPushPull, "--strategy push-pull"});
//     return table;
//   }
//
// The command's flags and help, the checks, and what a run saves all follow from the rows. A table
// describes the struct as it was when the table was made, and writes to the struct's members.
#pragma once

#include <deque>
#include <initializer_list>
#include <ranges>

#include "sluice/flags.h"
#include "storage/format/option_value.h"

namespace sluice {

// The next two checks are for rules that no one row can state. Both throw kUsage.
void RefuseIf(bool wrong, std::string_view why);
// The message is "<flag> is <value>, but must be <rule>". A value that is not finite always fails.
void CheckFlag(bool ok, std::string_view flag, double value, std::string_view rule);

// A state of the other options that an option needs, if it is not left at its default.
struct Condition {
  bool holds = true;
  std::string_view words;  // The state as a message names it: "--strategy partition".
};

// A row of a table. Its methods chain.
class Option {
 public:
  // Limits on a number. An optional that is unset meets them all.
  Option& Must(bool ok, std::string_view rule);
  Option& Within(double least, double most);
  Option& Positive();
  Option& NotNegative();
  // Allows only these values of an enum.
  template <NamedEnum Enum>
  Option& Among(std::initializer_list<Enum> choices) {
    return Among(JoinChoices(choices | std::views::transform(Name<Enum>)));
  }
  Option& GoesWith(const Condition& condition);

  Option& Negated();  // The switch turns its member off.
  Option& Required();
  Option& Takes(Flag::Form form);
  Option& Shown(std::string text);  // Sets the default that help shows.
  // Sets the JSON key, which is otherwise the flag's name with underscores.
  Option& SavedAs(std::string key);

 private:
  friend class OptionTable;

  Option& Among(const std::string& choices);
  double number() const { return value_.is_number() ? value_.get<double>() : 0; }

  Flag flag_;
  std::string key_;  // The option's key in JSON.
  Json value_;
  std::function<void(const Path&, const Json&)> load_;
  Condition condition_;
  std::string broken_limit_;  // The rule that `value_` breaks, or empty.
};

class OptionTable {
 public:
  // Sets the heading of the rows that follow.
  void Section(std::string_view title) { section_ = title; }

  // A row whose flag is spelt as FromText reads its type. A bool is a switch.
  template <typename T>
  Option& Add(std::string_view flag, T& member, Effect effect, std::string_view help) {
    Option& row = Add(flag, member, effect, help, PlaceholderOf<T>(), FromText<T>);
    if constexpr (std::same_as<T, bool>) {
      row.Takes(Flag::Form::kSwitch);
    } else if constexpr (std::is_arithmetic_v<T> || std::same_as<T, std::string>) {
      row.Shown(fmt::format("{}", member));
    } else if constexpr (NamedEnum<T>) {
      row.Shown(std::string(Name(member)));
    }
    return row;
  }

  // A row whose flag has a spelling of its own: `type` names it, and parse(text) reads it.
  template <typename T, typename Parse>
  Option& Add(std::string_view flag, T& member, Effect effect, std::string_view help,
              std::string_view type, Parse parse) {
    Option& row = Add(flag, member, effect);
    row.flag_.type = type;
    row.flag_.help = help;
    row.flag_.set = [&member, parse](std::string_view text) { member = parse(text); };
    return row;
  }

  // A row that only a program can set. Messages still call it `flag`.
  template <typename T>
  Option& Add(std::string_view flag, T& member, Effect effect) {
    Option& row = Add({.name = std::string(flag), .effect = effect});
    row.value_ = JsonOf(member);
    row.load_ = [&member](const Path& path, const Json& json) { member = FromJson<T>(path, json); };
    return row;
  }

  // A row that is only a flag, since it sets several members. It is neither checked nor saved.
  Option& Add(Flag flag);

  std::vector<Flag> flags() const;

  // Throws kUsage for the first row that is outside its limits, or that differs from its row in
  // `defaults` although its condition does not hold.
  void Check(const OptionTable& defaults) const;

  // An object of the rows that have `effect`.
  Json Save(Effect effect) const;
  // Sets those rows' members from such an object, which is from the file `path`. A member that it
  // lacks stays as it is, so a run that is older than an option has that option's default.
  void Load(Effect effect, const Path& path, const Json& json) const;

 private:
  [[noreturn]] void FailAlone(const Option& row) const;

  std::string_view section_;
  std::deque<Option> rows_;
};

// Checks each option by its row.
template <typename Options>
void CheckRows(Options options) {
  Options defaults;
  OptionTableOf(options).Check(OptionTableOf(defaults));
}

// Rows that several jobs have. `what` is their output, as in "the run in --out".
template <typename Options>
void AddOutputRows(OptionTable& table, Options& options, std::string_view what) {
  table.Add("--force", options.force, Effect::kSetup, fmt::format("Replace {}", what));
  table.Add("--dry-run", options.dry_run, Effect::kSetup, "Print the plan, and write nothing");
}

}  // namespace sluice
