// From the distinct values of a column of labels to its classes.
#pragma once

#include <string>

#include "storage/import/state.h"
#include "storage/import/vocabulary.h"

namespace sluice {

// Sets the classes' count, names and codes in the state, from `words`, which the `rows` of `file`
// hold. Throws where a value may be a class or no label, or where the values may be measurements.
void ResolveClasses(const ImportJob& job, const Vocabulary& words, const TableInfo& file,
                    uint64_t rows);

// Throws, and asks whether `word` is a class.
[[noreturn]] void FailMayBeUnlabelled(const std::string& word);

}  // namespace sluice
