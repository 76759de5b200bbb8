#pragma once

#include "storage/output/result_file.h"

namespace sluice {

uint64_t TextResultsFootprint(const ResultSpec& spec);

// Writes CSV as RFC 4180 has it, or word2vec's text format.
std::unique_ptr<ResultFile> CreateTextResults(const Resources& resources, const ResultSpec& spec,
                                              ResultFormat format);

// Writes `text` as one CSV cell, in at most 2 * text.size() + 3 bytes, and returns the end. Unless
// `raw`, text that a spreadsheet would take for a formula gets an apostrophe before it.
char* WriteCsvCell(std::string_view text, bool raw, char* out);

// Takes off the apostrophe that WriteCsvCell would have put before `text`.
std::string_view WithoutFormulaGuard(std::string_view text);

}  // namespace sluice
