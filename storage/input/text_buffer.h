#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "storage/input/input.h"

namespace sluice {

// Whole lines of a text file, as UTF-8 with no byte order mark. Every line ends in '\n', the last
// too, perhaps after a '\r'. The window grows to hold a long line, up to kMaxLineBytes.
class TextBuffer {
 public:
  // At least this many bytes after lines() may be read, so that a search can go by words.
  static constexpr size_t kPadding = 8;

  // `encoding` is that of a file with no byte order mark. Empty means UTF-8.
  TextBuffer(const Resources& resources, std::unique_ptr<Input> input, std::string encoding);

  // The whole lines that the buffer holds. The caller may write to them.
  std::span<char> lines() const { return {&buffer_[begin_], &buffer_[lines_end_]}; }
  std::string_view text() const { return {lines().data(), lines().size()}; }
  // The number of the first of those lines, from 1.
  uint64_t line() const { return line_; }

  void Consume(size_t bytes, uint64_t lines) {
    begin_ += bytes;
    line_ += lines;
  }
  // Adds at least one line, unless the file has ended. It moves those that are there.
  bool Extend() { return Extend(kFirstWindowBytes); }
  // As Extend, and reads `bytes` at a time if there is room.
  bool Extend(size_t bytes);
  // Makes room for that many bytes. It moves the lines too.
  void Reserve(size_t bytes);
  // Whether the rest of the file is in the buffer.
  bool HoldsTheRest() const { return input_->Peek().empty(); }

  // Takes the next line, without its ending. It is valid until the next call.
  bool NextLine(std::string_view& line);

  const std::string& name() const { return input_->name(); }
  // What is unusual about the bytes, each after a comma: ", gzip, UTF-16LE".
  std::string Describe() const;
  double progress() const;

 private:
  static constexpr size_t kFirstWindowBytes = KiB(256);

  size_t capacity() const { return buffer_.size() - kPadding - 1; }
  size_t Fetch(size_t bytes);
  void Grow();
  [[noreturn]] void FailLongLine() const;

  Resources resources_;
  std::unique_ptr<Input> input_;
  std::string encoding_;
  Array<char> buffer_;
  size_t begin_ = 0;
  size_t lines_end_ = 0;
  size_t end_ = 0;
  uint64_t line_ = 1;
};

}  // namespace sluice
