#include "storage/import/class_names.h"

#include <algorithm>
#include <cmath>

#include "storage/base/fail.h"

namespace sluice {
namespace {

// More integers than this are classes only if they count from 0 or 1, with few gaps.
constexpr size_t kFewClasses = 16;

// Which of `words` mean "no label".
std::vector<bool> FindUnlabelled(const std::deque<std::string>& words, const ClassRules& rules,
                                 bool& minus_one_in_doubt) {
  const std::optional<std::string>& given = rules.unlabelled;
  const auto count = [&](const auto& holds) { return std::ranges::count_if(words, holds); };
  const auto integers = count([](const auto& w) { return IntegerOf(w).has_value(); });
  const auto names = count([](const auto& w) { return !IntegerOf(w) && !IsMissing(w); });
  const bool numbered = names == 0 && integers > 0;
  const bool signed_scale = count([](const auto& w) { return IntegerOf(w).value_or(0) < 0; }) > 1;
  const bool counts_up = count([](const auto& w) { return IntegerOf(w) > 1; }) > 0;

  std::vector<bool> unlabelled;
  unlabelled.reserve(words.size());
  for (const std::string& word : words) {
    const bool known = unlabelled.size() < rules.known;
    bool none =
        !known && (word == given || (numbered ? IsMissing(word) : given != "" && IsNullWord(word)));
    const bool open = !known && !given && !none;
    if (open && word == "-1") {
      none = !signed_scale;
      // Arrays for PyG mark unlabelled nodes so. Elsewhere only the splits can show what is meant.
      const bool by_custom = rules.layout || (rules.array && counts_up);
      minus_one_in_doubt = none && numbered && !by_custom;
    } else if (open && (IsAmong(Lower(word), " na none ? unknown unlabelled unlabeled missing ") ||
                        (IntegerOf(word).value_or(0) < -1 && !signed_scale) ||
                        (names == 1 && integers > 1 && !IntegerOf(word) && !IsMissing(word)))) {
      FailMayBeUnlabelled(word);
    }
    unlabelled.push_back(none);
  }
  return unlabelled;
}

// Prices and ages are whole numbers too, and names are text.
void RefuseMeasurements(const std::vector<std::string>& classes, const ClassRules& rules) {
  const auto is_number = [](const std::string& word) {
    return ParseNumber(word, '.') || IsDecoratedNumber(Cell::Text(word));
  };
  const auto word = std::ranges::find_if_not(classes, is_number);
  const bool numbers = word == classes.end();
  const size_t count = std::ranges::count_if(classes, is_number);
  if (!numbers && count > 4 && count > 2 * (classes.size() - count)) {
    Fail(ErrorKind::kInput,
         "{}: its labels are numbers, but {} is not; correct it, or if all are classes {} class",
         rules.file, Quote(*word), rules.set_kind);
  }
  const auto least = IntegerOf(classes.front());
  const auto most = IntegerOf(classes.back());
  const bool counted =
      least && most && *least >= 0 && *least <= 1 && *most / 2 < std::ssize(classes);
  const bool scattered = numbers && !counted;
  const bool many = classes.size() > kFewClasses;
  const bool seldom_repeat = rules.rows < 2 * classes.size();
  if (!(many && (scattered || seldom_repeat)) &&
      !(scattered && seldom_repeat && classes.size() > 4)) {
    return;
  }
  Fail(ErrorKind::kInput,
       "{}: its {} labels take {} values, from {} to {}, so they may be {} rather than classes; "
       "{}, or {} class",
       rules.file, rules.rows, classes.size(), Quote(classes.front()), Quote(classes.back()),
       numbers ? "measurements" : "names",
       numbers ? fmt::format("{} real", rules.set_kind) : rules.no_labels, rules.or_kind);
}

}  // namespace

Classes ResolveClasses(const Vocabulary& words, const ClassRules& rules, DataCheck& check) {
  Classes classes;
  classes.sorted =
      words.Sort(FindUnlabelled(words.words(), rules, classes.minus_one_in_doubt), &check);
  if (!rules.surely_classes && !classes.sorted.words.empty()) {
    RefuseMeasurements(classes.sorted.words, rules);
  }
  return classes;
}

void FailMayBeUnlabelled(const std::string& word) {
  Fail(ErrorKind::kInput,
       "the label {0} may be a class, or may mean that a node has none; pass --unlabelled '' if it "
       "is a class, or else --unlabelled={0}",
       Quote(word));
}

bool IsFraction(double value) { return std::isfinite(value) && value != std::trunc(value); }

bool MayBeList(std::string_view text) {
  return text.find_first_of("|;") != std::string_view::npos ||
         (text.find_first_of(", ") != std::string_view::npos &&
          text.find_first_not_of("0123456789, ") == std::string_view::npos);
}

void AppendLabels(const Cell& cell, std::vector<Cell>& items) {
  const bool digits = cell.kind == Cell::Kind::kText &&
                      cell.text().find_first_not_of("0123456789 [],") == std::string_view::npos;
  AppendItems(cell, digits ? ", " : ",;|", items);
}

}  // namespace sluice
