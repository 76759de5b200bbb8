#include "storage/import/vocabulary.h"

#include <algorithm>
#include <utility>

#include "storage/base/fail.h"
#include "storage/format/schema.h"
#include "storage/import/id_cells.h"

namespace sluice {
namespace {

// A word is held here, in the import's state, and in the JSON of the journal and the schema.
constexpr uint64_t kBytesPerWord = 512;
constexpr uint64_t kCopies = 8;
constexpr uint64_t kReservationBytes = KiB(64);

// "3.0" without its ".0". Other zeros may matter, as in the codes "250.00" and "007".
std::string_view WithoutPointZero(std::string_view word) {
  const size_t size = word.size();
  const bool ends =
      size > 2 && word[size - 1] == '0' && (word[size - 2] == '.' || word[size - 2] == ',');
  return ends && IntegerOf(word.substr(0, size - 2)) ? word.substr(0, size - 2) : word;
}

}  // namespace

bool AreOwnNumbers(const std::vector<std::string>& words) {
  uint64_t next = 0;
  return std::ranges::all_of(words,
                             [&](const auto& word) { return ParseCanonical(word) == next++; });
}

Vocabulary::Vocabulary(BufferManager& memory, std::string what, std::string advice)
    : memory_(&memory), what_(std::move(what)), advice_(std::move(advice)) {}

uint32_t Vocabulary::CodeOf(const Cell& cell, const TableInfo& table, uint64_t line) {
  Digits spare;
  const std::string_view word = WithoutPointZero(TextOf(cell, spare));
  if (const auto found = codes_.find(word); found != codes_.end()) return found->second;

  CheckName(table, line, word);
  bytes_ += word.size();
  if (words_.size() == kMaxWords || bytes_ > kMaxNameBytes) {
    Fail(ErrorKind::kInput, "{}: with {}, the {} pass the limit of {} values or {}; {}",
         table.Where(line), Quote(word), what_, kMaxWords, FormatBytes(kMaxNameBytes), advice_);
  }
  while (reservations_.size() * kReservationBytes + kBlockBytes <
         (words_.size() * kBytesPerWord) + (kCopies * bytes_)) {
    reservations_.push_back(memory_->Reserve(kReservationBytes, what_));
  }
  words_.emplace_back(word);
  return codes_[words_.back()] = words_.size() - 1;
}

Vocabulary::Sorted Vocabulary::Sort(const std::vector<bool>& leave_out) const {
  std::vector<uint32_t> codes;
  for (uint32_t code = 0; code < words_.size(); ++code) {
    if (leave_out.empty() || !leave_out[code]) codes.push_back(code);
  }
  const auto value = [&](uint32_t code) { return IntegerOf(words_[code]); };
  const bool integers =
      std::ranges::all_of(codes, [&](uint32_t c) { return value(c).has_value(); });
  std::ranges::sort(codes, [&](uint32_t a, uint32_t b) {
    return integers ? value(a) < value(b) : words_[a] < words_[b];
  });
  Sorted sorted{.place_of_code = std::vector<uint32_t>(words_.size(), UINT32_MAX)};
  for (const uint32_t code : codes) {
    sorted.place_of_code[code] = sorted.words.size();
    sorted.words.push_back(words_[code]);
  }
  return sorted;
}

}  // namespace sluice
