// From the distinct values of a column of labels to its classes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "storage/import/vocabulary.h"

namespace sluice {

// What is known of a column of labels, beside its values.
struct ClassRules {
  std::string file;                       // The file's name, for messages.
  uint64_t rows = 0;                      // How many labels it holds.
  std::optional<std::string> unlabelled;  // See ImportOptions::unlabelled.
  size_t known = 0;                       // How many of the first words are surely classes.
  bool surely_classes = false;            // Whether the values cannot be measurements or names.
  // Whether the file is of a layout, or is an array, in which -1 is the custom for no label.
  bool layout = false;
  bool array = false;
  // For advice: the words that go before a kind of label, and those that say to have no labels.
  std::string_view set_kind = "pass --label-kind";
  std::string_view or_kind = "--label-kind";
  std::string_view no_labels = "pass --label-column none";
};

struct Classes {
  Vocabulary::Sorted sorted;
  bool minus_one_in_doubt = false;  // Whether -1 means no label only if no split has such a node.
};

// Throws where a value may be a class or no label, or where the values may be measurements.
Classes ResolveClasses(const Vocabulary& words, const ClassRules& rules, DataCheck& check);

// Throws, and asks whether `word` is a class.
[[noreturn]] void FailMayBeUnlabelled(const std::string& word);

// Whether `text` may be one label or two, as "a|b" and "1 2" may.
bool MayBeList(std::string_view text);
// Whether `value` is finite and not whole, so that it is no class.
bool IsFraction(double value);
// Appends the labels of a cell that lists them.
void AppendLabels(const Cell& cell, std::vector<Cell>& items);

}  // namespace sluice
