// Works out how a delimited file is written from its first lines. Where they can be read in two
// ways it throws, and names the flag that decides.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "storage/input/record_splitter.h"
#include "storage/input/table.h"
#include "storage/input/text_buffer.h"

namespace sluice {

struct Dialect {
  Syntax syntax;
  size_t columns = 0;
  std::vector<std::string> headers;
  char decimal = '.';
  std::string comments;  // The characters that start a comment line.
  // Which comments might be rows, if they have as many cells as one.
  enum class Doubt {
    kNone,
    kUnspaced,  // Such as "#tag,#other", but not "# a note, or two" or "##".
    kAll,
  };
  Doubt doubt = Doubt::kNone;
  std::string scope;  // See TableRequest::scope.
  bool lone_row = false;
  bool uneven = false;       // Whether many of the first rows differ in length.
  uint64_t blank_above = 0;  // A blank line just above the first row, where there is no header.
  uint64_t title_lines = 0;

  // The dialect for a person: "comma-separated, with a header, 3 columns".
  std::string Describe() const;
};

// Detects the dialect, and leaves `window` at the first row. The lines that it looks at are the
// same at any budget.
Dialect DetectDialect(TextBuffer& window, const TableRequest& request);

// Whether the line at the start of `text` is a comment. Throws if it could as well be a row.
bool IsComment(std::string_view text, const Dialect& dialect, const std::string& name,
               uint64_t line);

}  // namespace sluice
