#include "storage/import/id_cells.h"

#include <algorithm>
#include <cmath>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/input/unicode.h"

namespace sluice {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool IsWholeNumber(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && std::ranges::all_of(text, IsDigit);
}

// "7.0" as pandas writes a column with a gap, or "1.23457E+11" as spreadsheets and NumPy do.
bool WasFloat(std::string_view text) {
  const size_t mark = std::ranges::find_if_not(text, IsDigit) - text.begin();
  if (mark == 0 || mark + 1 >= text.size() || (text[mark] != '.' && text[mark] != ','))
    return false;
  return text.find_first_not_of('0', mark + 1) == std::string_view::npos ||
         (text.find('+') != std::string_view::npos && ParseNumber(text, text[mark]));
}

// "1 234", "2,3,5" or "[2, 3]": a number with thousands separators, or several ids.
bool IsBrokenNumber(const Cell& id) {
  const std::string_view text = id.text();
  if (!IsDigit(text[0]) && text[0] != '[') return false;
  if (text.find_first_not_of("0123456789 ,;|[]") == std::string_view::npos)
    return !IsWholeNumber(text);
  return (IsGroupedInteger(text) && text.find_first_of("._") == std::string_view::npos) ||
         text.starts_with("['");
}

bool NamesTotal(std::string_view text) {
  constexpr size_t kLongestTotal = 15;
  if (text.size() > kLongestTotal || IsDigit(text.back())) return false;
  std::string word = Lower(text);
  std::erase_if(word, [](char c) { return c == ' ' || c == ':'; });
  return IsAmong(word,
                 " total totals grandtotal sum average gesamt gesamtergebnis summe totaal totale "
                 "totalg\u00E9n\u00E9ral totalgeneral \u5408\u8BA1 \u603B\u8BA1 \u5408\u8A08 ");
}

// Past this, a float of `width` bytes no longer holds every integer.
double ExactLimit(uint32_t width) {
  if (width == sizeof(double)) return 0x1p53;
  return width == sizeof(float) ? 0x1p24 : 0x1p11;
}

}  // namespace

IdCells::IdCells(const TableInfo& table, const CellBatch& first, std::span<const size_t> columns,
                 bool any_text, DataCheck& check)
    : table_(table),
      check_(check),
      any_text_(any_text),
      first_line_(first.rows() > 0 ? first.lines[0] : 0) {
  // Each column is judged alone, because users may be numbered where items are named.
  const auto is_numeric = [&](size_t column) {
    size_t whole = 0;
    for (size_t row = 0; row < first.rows(); ++row) {
      const Cell& cell = first.row(row)[column];
      whole += cell.kind == Cell::Kind::kText && IsWholeNumber(cell.text()) ? 1 : 0;
    }
    return 10 * whole >= 9 * first.rows();
  };
  numeric_ = table.has_lines() && std::ranges::all_of(columns, is_numeric);
}

IdCells::Flaw IdCells::FlawOf(const Cell& id) const {
  const std::string_view text = id.text();
  if (text == "\\N") return Flaw::kMissing;
  if (text.size() > kMaxIdBytes || !IsUtf8(text)) return Flaw::kBadName;
  if (any_text_) return Flaw::kNone;
  if (IsNullWord(text) || text == "None" || text == "NA") return Flaw::kNullWord;
  if (WasFloat(text) && !(IsGroupedInteger(text) && IsBrokenNumber(id))) return Flaw::kFloat;
  if (IsBrokenNumber(id)) return Flaw::kBrokenNumber;
  return !numeric_ || IsWholeNumber(text) ? Flaw::kNone : Flaw::kNotANumber;
}

bool IdCells::IsPlain(const Cell& id) const {
  if (id.kind != Cell::Kind::kText) return id.kind == Cell::Kind::kSigned;
  return FlawOf(id) == Flaw::kNone && !MayBeTotal(id.text());
}

bool IdCells::ReadUnusual(uint64_t line, Cell& id) const {
  if (id.kind == Cell::Kind::kText) return ReadText(line, id);
  if (id.null() || (id.kind == Cell::Kind::kReal && std::isnan(id.real))) {
    return Drop(line, "is missing", Cell{});
  }
  if (id.kind == Cell::Kind::kList) {
    Fail(ErrorKind::kInput, "{}: has a list where a node id should be; choose another column",
         table_.Where(line));
  }
  if (id.kind == Cell::Kind::kReal) {
    if (id.real != std::trunc(id.real) || std::abs(id.real) >= ExactLimit(id.size)) {
      Fail(ErrorKind::kInput,
           "{}: the id {} is a float that is not surely an integer; save ids as integers or text",
           table_.Where(line), Quote(id));
    }
    id = Cell::Integer(static_cast<int64_t>(id.real));
  }
  return true;
}

bool IdCells::ReadText(uint64_t line, const Cell& id) const {
  switch (FlawOf(id)) {
    case Flaw::kNone:
      break;
    case Flaw::kMissing:
      return Drop(line, "is missing", Cell{});
    case Flaw::kBadName:
      CheckName(table_, line, id.text());
      break;
    case Flaw::kNullWord:
      return Drop(line, "stands for a null, and only --text-ids makes it a node", id);
    case Flaw::kFloat:
      Fail(ErrorKind::kInput,
           "{}: the id {} was written as a float; save ids as integers (in NumPy, with fmt='%d'), "
           "or pass --text-ids to keep it as text",
           table_.Where(line), Quote(id));
    case Flaw::kBrokenNumber:
      Fail(ErrorKind::kInput,
           "{}: the id {} has thousands separators or is a list; save each id as a plain integer. "
           "For an adjacency list pass --format edges=adjlist, and if every file writes ids so, "
           "--text-ids",
           table_.Where(line), Quote(id));
    case Flaw::kNotANumber:
      return Drop(line, "is not a number as the others are, and only --text-ids makes it a node",
                  id);
  }
  return true;
}

bool IdCells::MayBeTotal(std::string_view id) const {
  return !any_text_ && table_.has_lines() && NamesTotal(id);
}

void IdCells::NoteTotal(uint64_t line, std::string_view id) {
  total_line_ = id == total_ && line != total_line_ ? 0 : line;
  total_ = id;
}

void IdCells::Finish() const {
  if (total_line_ == 0 || (total_line_ != first_line_ && total_line_ != last_line_)) return;
  Fail(ErrorKind::kInput,
       "{}: {} looks like a spreadsheet's summary of the other rows; remove it, or if it is a node "
       "pass --text-ids",
       table_.Where(total_line_), Quote(total_));
}

bool IdCells::Drop(uint64_t line, std::string_view why, const Cell& id) const {
  const auto describe = [&] {
    return fmt::format("{}: {} {}", table_.Where(line), id.null() ? "an id" : "the id " + Quote(id),
                       why);
  };
  if (check_.remedy(Problem::kUnknownNode) == Remedy::kKeep) {
    Fail(ErrorKind::kInput, "{}; there is no node to keep, so pass --unknown-nodes drop",
         describe());
  }
  check_.Note(Problem::kUnknownNode, describe);
  check_.RuleOut(Problem::kUnknownNode, Remedy::kKeep);
  return false;
}

void CheckName(const TableInfo& table, uint64_t line, std::string_view text) {
  if (text.size() > kMaxIdBytes) {
    Fail(ErrorKind::kInput, "{}: {} has {} bytes, and the limit for an id or a name is {}",
         table.Where(line), Quote(text), text.size(), FormatBytes(kMaxIdBytes));
  }
  if (!IsUtf8(text)) {
    Fail(
        ErrorKind::kInput, "{}: {} is not UTF-8; {}", table.Where(line), Quote(text),
        table.has_lines() ? "pass --encoding, such as windows-1252" : "save it as text or numbers");
  }
}

}  // namespace sluice
