#include "storage/input/unicode.h"

#include <unicode/normalizer2.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/ustring.h>
#include <unicode/utf8.h>

#include <array>
#include <memory>
#include <utility>

#include "storage/base/fail.h"

namespace sluice {
namespace {

bool Failed(UErrorCode status) { return status > U_ZERO_ERROR; }

class Transcoder {
 public:
  Transcoder(ByteStream& source, std::string encoding, std::string name)
      : source_(source), encoding_(std::move(encoding)), name_(std::move(name)) {
    UErrorCode status = U_ZERO_ERROR;
    from_.adoptInstead(ucnv_open(encoding_.c_str(), &status));
    to_.adoptInstead(ucnv_open("UTF-8", &status));
    ucnv_setToUCallBack(from_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                        &status);
    if (Failed(status)) {
      Fail(ErrorKind::kUsage, "--encoding {} is unknown; try utf-8, utf-16le or windows-1252",
           encoding_);
    }
  }

  size_t Fill(std::span<std::byte> out) {
    char* const begin = reinterpret_cast<char*>(out.data());
    char* const end = begin + out.size();
    char* to = begin;
    while (to < end && !ended_) {
      const std::span<const char> in = source_.PeekValues<char>();
      const char* const start = in.empty() ? "" : in.data();
      const char* from = start;
      UErrorCode status = U_ZERO_ERROR;
      ucnv_convertEx(to_.getAlias(), from_.getAlias(), &to, end, &from, start + in.size(),
                     pivot_.data(), &pivot_read_, &pivot_written_, pivot_.data() + pivot_.size(),
                     /*reset=*/0, /*flush=*/static_cast<UBool>(in.empty()), &status);
      source_.Consume(from - start);
      if (status == U_BUFFER_OVERFLOW_ERROR) break;
      if (Failed(status)) {
        Fail(ErrorKind::kInput, "{}: is not {} text at byte {}; pass --encoding", name_, encoding_,
             source_.position());
      }
      ended_ = in.empty();
    }
    return to - begin;
  }

 private:
  ByteStream& source_;
  std::string encoding_;
  std::string name_;
  icu::LocalUConverterPointer from_;
  icu::LocalUConverterPointer to_;
  std::array<UChar, 4096> pivot_{};
  UChar* pivot_read_ = pivot_.data();
  UChar* pivot_written_ = pivot_.data();
  bool ended_ = false;
};

}  // namespace

std::string TakeByteOrderMark(ByteStream& source) {
  const std::span<const char> start = source.PeekValues<char>();
  int32_t bytes = 0;
  UErrorCode status = U_ZERO_ERROR;
  const char* const encoding = ucnv_detectUnicodeSignature(
      start.data(), static_cast<int32_t>(std::min<size_t>(start.size(), 4)), &bytes, &status);
  if (encoding == nullptr) return "";
  source.Consume(bytes);
  return encoding;
}

ByteStream::Fill TextDecoder(ByteStream& source, const std::string& encoding,
                             const std::string& name) {
  return [decoder = std::make_shared<Transcoder>(source, encoding, name)](
             std::span<std::byte> out) { return decoder->Fill(out); };
}

bool IsUtf8(std::string_view text) {
  uint8_t all = 0;
  for (const char c : text) all |= static_cast<uint8_t>(c);
  if (all < 0x80) return true;
  UErrorCode status = U_ZERO_ERROR;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows.
  u_strFromUTF8(nullptr, 0, nullptr, text.data(), static_cast<int32_t>(text.size()), &status);
  return status != U_INVALID_CHAR_FOUND;
}

char* AppendUtf8(uint32_t code, char* out) {
  size_t size = 0;
  U8_APPEND_UNSAFE(out, size, code);
  return out + size;
}

std::string FoldCase(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* const folder = icu::Normalizer2::getNFKCCasefoldInstance(status);
  if (Failed(status)) Fail(ErrorKind::kSystem, "ICU cannot fold case: {}", u_errorName(status));
  std::string folded;
  return folder->normalize(icu::UnicodeString::fromUTF8(text), status).toUTF8String(folded);
}

}  // namespace sluice
