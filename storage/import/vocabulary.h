#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "storage/input/table.h"

namespace sluice {

// The distinct values of a column of labels, categories or relations. Each gets a code when it
// first comes, and a place once all have, so that the result does not depend on the order of rows.
class Vocabulary {
 public:
  static constexpr uint32_t kMaxWords = 65'536;

  struct Sorted {
    std::vector<std::string> words;
    std::vector<uint32_t> place_of_code;
  };

  // `what` and `advice` make the error for too many: "more than 65536 <what>; <advice>".
  Vocabulary(BufferManager& memory, std::string what, std::string advice);

  // The code of the word in `cell`. A whole number is one word however it is written: 3, "3" and
  // "3.0". `cell` is not null.
  uint32_t CodeOf(const Cell& cell, const TableInfo& table, uint64_t line);
  // The code that CodeOf has given to the word in `cell`, if any. Many threads may call it at once.
  std::optional<uint32_t> Find(const Cell& cell) const;

  // Orders the words: by value if all are integers, and else byte by byte. Words for which
  // `leave_out` is set have the place UINT32_MAX. With a `check`, it is told of words that differ
  // only in spelling, as "Fraud" and "fraud" do, and these share a place if its remedy is to merge
  // them.
  Sorted Sort(const std::vector<bool>& leave_out = {}, DataCheck* check = nullptr) const;
  const std::deque<std::string>& words() const { return words_; }

 private:
  // For each code, the code of the word that stands for it.
  std::vector<uint32_t> Respell(std::span<const uint32_t> codes, DataCheck* check) const;

  BufferManager* memory_;
  std::string what_;
  std::string advice_;
  std::string file_;  // The file that the first word came from.
  std::deque<std::string> words_;
  std::unordered_map<std::string_view, uint32_t> codes_;
  uint64_t bytes_ = 0;
  std::vector<Reservation> reservations_;
};

// A key that is equal for "Not fraud" and "not_fraud", and for "01", "1" and "TRUE".
std::string SpellingKey(std::string_view word);

// Whether `words` are "0", "1" and so on, which need not be stored.
bool AreOwnNumbers(const std::vector<std::string>& words);

}  // namespace sluice
