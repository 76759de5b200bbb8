#include "storage/input/input.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "storage/base/fail.h"
#include "storage/format/block_stream.h"
#include "storage/input/cell.h"
#include "storage/input/decoders.h"
#include "storage/input/foreign_formats.h"
#include "storage/input/unicode.h"
#include "storage/input/zip.h"

namespace sluice {
Input::Input(const Resources& resources, const Source& source)
    : resources_(resources),
      source_(source),
      name_(source.name()),
      buffer_bytes_(StreamBufferBytes(resources.memory)) {
  OpenFile();
  if (!source.member.empty() || (size_ && Peek().starts_with("PK\3\4"))) OpenMember();
  const std::string_view start = Peek();
  if (start.starts_with("\x1F\x8B")) {
    compression_ = "gzip";
    PushDecoder(GzipDecoder(resources.memory, bytes(), name_));
  } else if (start.starts_with("\x28\xB5\x2F\xFD") || start.starts_with("\x50\x2A\x4D\x18")) {
    compression_ = "zstd";
    PushDecoder(ZstdDecoder(resources.memory, bytes(), name_));
  }
}

// A stream may still be reading the one before it.
Input::~Input() {
  while (!streams_.empty()) streams_.pop_back();
}

void Input::OpenFile() {
  FileSystem& fs = resources_.fs;
  if (!source_.stamp) {
    file_ = fs.OpenPipe(source_.path);
    buffer_bytes_ = std::min(buffer_bytes_, MiB(1));
    Push([this](std::span<std::byte> out) { return file_->ReadAt(0, out); });
    return;
  }
  file_ = fs.Open(source_.path, Access::kDirect);
  size_ = stored_bytes_ = file_->Size();
  buffer_bytes_ = std::clamp(RoundUp(stored_bytes_, KiB(64)), kLeastStreamBuffer, buffer_bytes_);
  Push(ReadRange({0, stored_bytes_}));
}

void Input::OpenMember() {
  const std::vector<ZipMember> members = ListZip(resources_.fs, source_.path);
  auto member = std::ranges::find(members, source_.member, &ZipMember::name);
  if (source_.member.empty() && members.size() == 1) member = members.begin();
  if (member == members.end()) {
    RefuseForeignArchive(name_, members);
    std::vector<std::string> names;
    names.reserve(members.size());
    for (const ZipMember& other : members) names.push_back(Quote(other.name));
    Fail(ErrorKind::kInput, "{}: name one of its members, as {}:NAME; it has {}", name_,
         source_.path.string(), fmt::join(names, ", "));
  }
  source_.member = member->name;
  streams_.clear();
  const uint64_t start = RoundDown(member->stored.begin, kBlockBytes);
  Push(ReadRange({start, member->stored.end}));
  ByteStream& stored = bytes();
  stored.Skip(member->stored.begin - start);
  ByteStream::Fill fill = [&stored](std::span<std::byte> out) { return stored.Read(out); };
  if (member->deflated) {
    compression_ = "deflate";
    fill = DeflateDecoder(resources_.memory, stored, name_);
  }
  Push(CrcChecker(std::move(fill), member->crc, name_));
  size_ = stored_bytes_ = member->size;
}

// `range` starts on a block.
ByteStream::Fill Input::ReadRange(Range range) const {
  return [&file = *file_, range](std::span<std::byte> out) mutable {
    const size_t size = std::min<uint64_t>(out.size(), range.size());
    const size_t got = file.ReadAt(range.begin, out.first(RoundUp(size, kBlockBytes)));
    if (got < size) FailTruncated(file.path(), range.begin + got);
    range.begin += size;
    return size;
  };
}

void Input::Push(ByteStream::Fill fill) {
  streams_.push_back(
      std::make_unique<ByteStream>(resources_.memory, buffer_bytes_, std::move(fill)));
}

void Input::PushDecoder(ByteStream::Fill fill) {
  size_.reset();
  Push([this, fill = std::move(fill), &source = bytes(), made = 0.0,
        outer = expansion_.load()](std::span<std::byte> out) mutable {
    const size_t size = fill(out);
    made += static_cast<double>(size);
    expansion_ = outer * made / static_cast<double>(std::max<uint64_t>(source.position(), 1));
    return size;
  });
}

std::string_view Input::Peek() {
  const std::span<const char> text = bytes().PeekValues<char>();
  return {text.data(), text.size()};
}

void Input::DecodeText(const std::string& encoding) {
  PushDecoder(TextDecoder(bytes(), encoding, name_));
}

uint64_t Input::EstimateSize() const {
  return size_.value_or(static_cast<uint64_t>(static_cast<double>(stored_bytes_) * expansion_));
}

}  // namespace sluice
