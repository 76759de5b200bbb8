#include "storage/import/vocabulary.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "storage/base/fail.h"
#include "storage/dataset/schema.h"
#include "storage/import/id_cells.h"
#include "storage/import/space.h"
#include "storage/input/unicode.h"

namespace sluice {
namespace {

constexpr uint64_t kReservationBytes = KiB(64);

// "3.0" without its ".0". Other zeros may matter, as in the codes "250.00" and "007".
std::string_view WithoutPointZero(std::string_view word) {
  const size_t size = word.size();
  const bool ends =
      size > 2 && word[size - 1] == '0' && (word[size - 2] == '.' || word[size - 2] == ',');
  return ends && IntegerOf(word.substr(0, size - 2)) ? word.substr(0, size - 2) : word;
}

}  // namespace

std::string SpellingKey(std::string_view word) {
  word = Trim(word);
  if (word.ends_with('.')) word.remove_suffix(1);
  if (const auto number = ParseNumber(word, '.');
      number && std::abs(*number) < 0x1p53 && word.find_first_of("eE") >= word.size() - 1) {
    return fmt::to_string(*number);
  }
  std::string key = FoldCase(word);
  std::ranges::replace_if(key, [](char c) { return c == '_' || c == '-'; }, ' ');
  return key;
}

bool AreOwnNumbers(const std::vector<std::string>& words) {
  uint64_t next = 0;
  return std::ranges::all_of(words,
                             [&](const auto& word) { return ParseCanonical(word) == next++; });
}

Vocabulary::Vocabulary(BufferManager& memory, std::string what, std::string advice)
    : memory_(&memory), what_(std::move(what)), advice_(std::move(advice)) {}

std::optional<uint32_t> Vocabulary::Find(const Cell& cell) const {
  Digits spare;
  const auto found = codes_.find(WithoutPointZero(TextOf(cell, spare)));
  return found == codes_.end() ? std::nullopt : std::optional(found->second);
}

uint32_t Vocabulary::CodeOf(const Cell& cell, const TableInfo& table, uint64_t line) {
  if (const auto code = Find(cell)) return *code;

  Digits spare;
  const std::string_view word = WithoutPointZero(TextOf(cell, spare));
  CheckName(table, line, word);
  bytes_ += word.size();
  if (words_.size() == kMaxWords || bytes_ > kMaxNameBytes) {
    Fail(ErrorKind::kInput, "{}: with {}, the {} pass the limit of {} values or {}; {}",
         table.Where(line), Quote(word), what_, kMaxWords, FormatBytes(kMaxNameBytes), advice_);
  }
  while (reservations_.size() * kReservationBytes + kBlockBytes <
         NameBytes(words_.size(), bytes_)) {
    // How many more will come is unknown, so the figure in a refusal is for as many as may.
    const uint64_t most =
        NameBytes(kMaxWords, std::min(kMaxNameBytes, 2 * kMaxWords * bytes_ / (words_.size() + 1)));
    RequireRoomForNames(*memory_, NameBytes(words_.size(), bytes_), most, "holding the " + what_);
    reservations_.push_back(memory_->Reserve(kReservationBytes, what_));
  }
  if (words_.empty()) file_ = table.name;
  words_.emplace_back(word);
  return codes_[words_.back()] = words_.size() - 1;
}

std::vector<uint32_t> Vocabulary::Respell(std::span<const uint32_t> codes, DataCheck* check) const {
  std::vector<uint32_t> stands_for(words_.size());
  std::iota(stands_for.begin(), stands_for.end(), 0);
  if (check == nullptr) return stands_for;
  std::unordered_map<std::string, uint32_t> spellings;
  for (const uint32_t code : codes) {
    const auto [known, fresh] = spellings.emplace(SpellingKey(words_[code]), code);
    if (fresh) continue;
    check->Note(Problem::kMixedSpelling, [&, other = known->second] {
      return fmt::format("{}: among the {}, {} and {} differ only in spelling", file_, what_,
                         Quote(words_[other]), Quote(words_[code]));
    });
    if (check->remedy(Problem::kMixedSpelling) == Remedy::kMerge) stands_for[code] = known->second;
  }
  return stands_for;
}

Vocabulary::Sorted Vocabulary::Sort(const std::vector<bool>& leave_out, DataCheck* check) const {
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
  const std::vector<uint32_t> stands_for = Respell(codes, check);
  for (const uint32_t code : codes) {
    if (stands_for[code] != code) {
      sorted.place_of_code[code] = sorted.place_of_code[stands_for[code]];
      continue;
    }
    sorted.place_of_code[code] = sorted.words.size();
    sorted.words.push_back(words_[code]);
  }
  return sorted;
}

}  // namespace sluice
