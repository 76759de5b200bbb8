#include "storage/input/text_window.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/input/cell.h"

namespace sluice {
namespace {

using namespace std::string_view_literals;

constexpr size_t kFirstWindowBytes = KiB(256);
// Input::Peek gives this much at any budget, so what is detected does not depend on the budget.
constexpr size_t kSniffBytes = KiB(32);

std::string DetectEncoding(std::string_view start) {
  if (start.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (start.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (start.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (start.starts_with("\xFE\xFF")) return "UTF-16BE";
  // With no mark, UTF-16 shows as a zero in every other byte.
  std::array<size_t, 2> zeros{};
  for (size_t i = 0; i < start.size(); ++i) zeros[i % 2] += start[i] == '\0' ? 1 : 0;
  if (zeros[1] > start.size() / 4 && zeros[0] < start.size() / 16 + 1) return "UTF-16LE";
  if (zeros[0] > start.size() / 4 && zeros[1] < start.size() / 16 + 1) return "UTF-16BE";
  return "";
}

}  // namespace

TextWindow::TextWindow(const Resources& resources, std::unique_ptr<Input> input,
                       std::string encoding)
    : resources_(resources),
      input_(std::move(input)),
      encoding_(std::move(encoding)),
      buffer_(resources.memory.AllocateArray<char>(kFirstWindowBytes, "lines of text")) {
  if (encoding_.empty()) encoding_ = DetectEncoding(input_->Peek().substr(0, kSniffBytes));
  if (!encoding_.empty() && Lower(encoding_) != "utf-8") input_->DecodeText(encoding_);
  const std::string_view start = input_->Peek().substr(0, kSniffBytes);
  if (start.find('\0') != std::string_view::npos) {
    Fail(ErrorKind::kInput,
         "{}: is not text, .npy, .npz or Parquet; save it as one of those, or pass --encoding",
         name());
  }
  lone_returns_ = start.find('\n') == std::string_view::npos && start.find('\r') < start.size() - 1;
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (start.starts_with(kByteOrderMark)) input_->bytes().Consume(kByteOrderMark.size());
}

bool TextWindow::Extend() {
  resources_.monitor.CheckStop();
  std::memmove(buffer_.data(), &buffer_[begin_], end_ - begin_);
  lines_end_ -= begin_;
  end_ -= std::exchange(begin_, 0);
  for (;;) {
    if (end_ >= capacity()) Grow();
    const auto fresh = buffer_.span().subspan(end_, std::min(capacity() - end_, kFirstWindowBytes));
    const size_t size = input_->bytes().Read(std::as_writable_bytes(fresh));
    if (size == 0) {
      if (end_ == lines_end_) return false;
      buffer_[end_++] = '\n';
      lines_end_ = end_;
      return true;
    }
    if (lone_returns_) std::ranges::replace(fresh.first(size), '\r', '\n');
    end_ += size;
    if (const void* last = memrchr(fresh.data(), '\n', size)) {
      lines_end_ = static_cast<const char*>(last) - buffer_.data() + 1;
      return true;
    }
  }
}

void TextWindow::Grow() {
  if (input_->Peek().empty() && end_ == lines_end_) return;
  if (end_ > kMaxLineBytes) FailLongLine();
  BufferManager& memory = resources_.memory;
  constexpr uint64_t kLargest = kMaxLineBytes + kBlockBytes;
  const uint64_t size = 4 * buffer_.size() >= kMaxLineBytes ? kLargest : 4 * buffer_.size();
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
  Array<char> larger = memory.AllocateArray<char>(size, "a long line");
  std::memcpy(larger.data(), buffer_.data(), end_);
  buffer_ = std::move(larger);
}

void TextWindow::FailLongLine() const {
  Fail(ErrorKind::kInput,
       "{}:{}: a line here is longer than the limit of {}; check its line ends and quotes", name(),
       line_, FormatBytes(kMaxLineBytes));
}

bool TextWindow::NextLine(std::string_view& line) {
  line = {};
  if (lines().empty() && !Extend()) return false;
  line = text().substr(0, text().find('\n'));
  Consume(line.size() + 1, 1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  return true;
}

std::string TextWindow::Describe() const {
  std::string text;
  for (const std::string_view part : {input_->compression(), std::string_view(encoding_)}) {
    if (!part.empty()) text += fmt::format(", {}", part);
  }
  return text;
}

double TextWindow::progress() const {
  const auto size = static_cast<double>(input_->EstimateSize());
  const auto done = static_cast<double>(input_->bytes().position() - (end_ - begin_));
  return size == 0 ? 0 : std::clamp(done / size, 0.0, 1.0);
}

}  // namespace sluice
