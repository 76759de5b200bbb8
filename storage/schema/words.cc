#include "storage/schema/words.h"

#include <algorithm>
#include <utility>

#include "storage/base/keyed_random.h"

namespace sluice {
namespace {

enum class Glyph : uint8_t { kMark, kLetter, kWord };

// What the character that starts with these two bytes of UTF-8 is to a word.
Glyph GlyphOf(uint8_t lead, uint8_t next) {
  if (lead < 0x80) {
    const bool letter = (lead | 0x20) >= 'a' && (lead | 0x20) <= 'z';
    return letter || (lead >= '0' && lead <= '9') ? Glyph::kLetter : Glyph::kMark;
  }
  // The signs of Latin-1, general punctuation, and the punctuation of Chinese and Japanese.
  if (lead == 0xC2 || (lead == 0xE2 && next <= 0x81) || (lead == 0xE3 && next == 0x80) ||
      (lead == 0xEF && next == 0xBC)) {
    return Glyph::kMark;
  }
  return lead >= 0xE3 && lead <= 0xE9 ? Glyph::kWord : Glyph::kLetter;
}

}  // namespace

void WordCodes::Add(std::string_view text) {
  for (size_t at = 0; at < text.size() && size_ < kTextWords;) {
    const uint8_t lead = text[at];
    size_t end = at + 1;
    while (lead >= 0x80 && end < text.size() && (text[end] & 0xC0) == 0x80) ++end;
    const Glyph glyph = GlyphOf(lead, end > at + 1 ? text[at + 1] : 0);
    if (glyph != Glyph::kLetter) EndWord();
    for (; glyph != Glyph::kMark && at < end; ++at) {
      const uint8_t byte = lead < 0x80 ? lead | 0x20 : text[at];  // Digits have that bit already.
      hash_ = (hash_ + byte) * kGoldenGamma;
    }
    if (glyph == Glyph::kWord) EndWord();
    at = end;
  }
  EndWord();
}

void WordCodes::EndWord() {
  if (hash_ == 0) return;
  const uint16_t code = (Mix64(std::exchange(hash_, 0)) % UINT16_MAX) + 1;
  const auto end = codes_.begin() + size_;
  if (size_ < kTextWords && std::find(codes_.begin(), end, code) == end) codes_[size_++] = code;
}

}  // namespace sluice
