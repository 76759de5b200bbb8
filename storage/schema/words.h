// Text as hashed words.
//
// A word is a run of letters and digits, with ASCII letters in either case. Each Chinese character
// or Japanese kana is a word by itself, since those scripts have no spaces.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "storage/dataset/field.h"

namespace sluice {

// Collects the codes of the first kTextWords distinct words.
class WordCodes {
 public:
  void Add(std::string_view text);

  // The codes, none of which is 0, and then zeros.
  const std::array<uint16_t, kTextWords>& codes() const { return codes_; }
  uint32_t size() const { return size_; }

 private:
  void EndWord();

  std::array<uint16_t, kTextWords> codes_{};
  uint32_t size_ = 0;
  uint64_t hash_ = 0;  // The hash of the word under way, or 0 between words.
};

}  // namespace sluice
