#include "storage/input/text_buffer.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/base/shares.h"
#include "storage/input/cell.h"
#include "storage/input/unicode.h"

namespace sluice {
namespace {

// Input::Peek gives this much at any budget, so what is detected does not depend on the budget.
constexpr size_t kSniffBytes = KiB(32);

// Turns into line feeds the carriage returns that are not followed by one. Those at the end of
// `text` stay, since what follows them is not known yet.
void EndLinesAtReturns(std::span<char> text) {
  const std::string_view view(text.data(), text.size());
  for (size_t at = view.find('\r'); at < view.size(); at = view.find('\r', at)) {
    const size_t end = view.find_first_not_of('\r', at);
    if (end < view.size() && view[end] != '\n') std::fill(&text[at], &text[end], '\n');
    at = end;
  }
}

// Whether `text` has a carriage return that is followed by anything but a line feed.
bool HasLoneReturn(std::string_view text) {
  for (size_t at = text.find('\r'); at < text.size() - 1; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') return true;
  }
  return false;
}

}  // namespace

TextBuffer::TextBuffer(const Resources& resources, std::unique_ptr<Input> input,
                       std::string encoding)
    : resources_(resources),
      input_(std::move(input)),
      encoding_(std::move(encoding)),
      buffer_(resources.memory.AllocateArray<char>(kFirstWindowBytes, "lines of text")) {
  // A mark outranks --encoding, which may be meant for the files beside this one.
  if (std::string marked = TakeByteOrderMark(input_->bytes()); !marked.empty()) {
    encoding_ = std::move(marked);
  }
  if (!encoding_.empty() && Lower(encoding_) != "utf-8") input_->DecodeText(encoding_);
  if (input_->Peek().substr(0, kSniffBytes).find('\0') != std::string_view::npos) {
    Fail(ErrorKind::kInput,
         "{}: is not text, .npy, .npz or Parquet; save it as one of those, or if it is UTF-16 "
         "with no byte order mark, pass --encoding utf-16le",
         name());
  }
}

bool TextBuffer::Extend(size_t bytes) {
  resources_.monitor.CheckStop();
  std::memmove(buffer_.data(), &buffer_[begin_], end_ - begin_);
  lines_end_ -= begin_;
  end_ -= std::exchange(begin_, 0);
  for (;;) {
    if (end_ >= capacity()) Grow();
    const char* from = &buffer_[end_];
    while (from > &buffer_[lines_end_] && from[-1] == '\r') --from;
    const size_t size = Fetch(std::min(capacity() - end_, bytes));
    if (size == 0) {
      if (end_ == lines_end_) return false;
      buffer_[end_++] = '\n';
      lines_end_ = end_;
      return true;
    }
    if (const void* last = memrchr(from, '\n', &buffer_[end_] - from)) {
      lines_end_ = static_cast<const char*>(last) - buffer_.data() + 1;
      return true;
    }
  }
}

// Appends up to `bytes` of the input, with its line ends mended, and returns how many.
size_t TextBuffer::Fetch(size_t bytes) {
  const size_t start = end_;
  for (std::string_view ready; end_ - start < bytes && !(ready = input_->Peek()).empty();) {
    ready = ready.substr(0, bytes - (end_ - start));
    char* const to = &buffer_[end_];
    std::atomic<bool> has_lone_return = false;
    ForEachShare(resources_.pool, ready.size(), 1, [&](Range share) {
      ready.copy(to + share.begin, share.size(), share.begin);
      if (HasLoneReturn(ready.substr(share.begin, share.size() + 1))) has_lone_return = true;
    });
    input_->bytes().Consume(ready.size());
    end_ += ready.size();
    char* from = to;
    while (from > &buffer_[lines_end_] && from[-1] == '\r') --from;
    if (has_lone_return || (from < to && *to != '\n')) EndLinesAtReturns({from, &buffer_[end_]});
  }
  return end_ - start;
}

void TextBuffer::Grow() {
  if (input_->Peek().empty() && end_ == lines_end_) return;
  if (end_ > kMaxLineBytes) FailLongLine();
  BufferManager& memory = resources_.memory;
  constexpr uint64_t kLargest = kMaxLineBytes + kBlockBytes;
  // The sizes are the same whatever was reserved, which depends on the threads.
  uint64_t size = kFirstWindowBytes;
  while (size <= buffer_.size()) size *= 4;
  if (size >= kMaxLineBytes) size = kLargest;
  if (BufferManager::Charge(size) > memory.available()) {
    // Tell a line that no budget would do for from one that a larger budget would.
    uint64_t length = end_;
    for (std::string_view more; length <= kMaxLineBytes && !(more = input_->Peek()).empty();) {
      length += std::min(more.find('\n'), more.size());
      if (more.find('\n') != std::string_view::npos) break;
      input_->bytes().Consume(more.size());
    }
    if (length > kMaxLineBytes) FailLongLine();
    memory.Require(std::max(BufferManager::Charge(size), 10 * length),
                   fmt::format("{}:{}: a line of {}", name(), line_, FormatBytes(length)));
  }
  Reserve(size);
}

void TextBuffer::Reserve(size_t bytes) {
  if (bytes <= buffer_.size()) return;
  Array<char> larger = resources_.memory.AllocateArray<char>(bytes, "a long line");
  std::memcpy(larger.data(), buffer_.data(), end_);
  buffer_ = std::move(larger);
}

void TextBuffer::FailLongLine() const {
  Fail(ErrorKind::kInput,
       "{}:{}: a line here is longer than the limit of {}; check its line ends and quotes", name(),
       line_, FormatBytes(kMaxLineBytes));
}

bool TextBuffer::NextLine(std::string_view& line) {
  line = {};
  if (lines().empty() && !Extend()) return false;
  line = text().substr(0, text().find('\n'));
  Consume(line.size() + 1, 1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  return true;
}

std::string TextBuffer::Describe() const {
  std::string text;
  for (const std::string_view part : {input_->compression(), std::string_view(encoding_)}) {
    if (!part.empty()) text += fmt::format(", {}", part);
  }
  return text;
}

double TextBuffer::progress() const {
  const auto size = static_cast<double>(input_->EstimateSize());
  const auto done = static_cast<double>(input_->bytes().position() - (end_ - begin_));
  return size == 0 ? 0 : std::clamp(done / size, 0.0, 1.0);
}

}  // namespace sluice
