#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/base/arithmetic.h"
#include "storage/input/source.h"
#include "storage/io/byte_stream.h"
#include "storage/resources.h"

namespace sluice {

// The bytes of a source, unpacked. Compression is recognised by content, not by name.
class Input {
 public:
  Input(const Resources& resources, const Source& source);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input();

  ByteStream& bytes() { return *streams_.back(); }
  // The next bytes, left unread. At the start that is at least 32 KiB, if there are as many.
  std::string_view Peek();
  // From here on, bytes() gives the UTF-8 of what is left.
  void DecodeText(const std::string& encoding);

  const Source& source() const { return source_; }
  const std::string& name() const { return name_; }
  // The compression's name: "gzip", "zstd", "deflate", or empty.
  std::string_view compression() const { return compression_; }
  // Whether bytes() are the bytes of a regular file, which can also be read at any offset.
  bool plain() const { return streams_.size() == 1 && source_.member.empty() && size_; }
  // The size of bytes(), if that is known before reading them.
  std::optional<uint64_t> size() const { return size_; }
  // The size that the bytes read so far suggest. 0 for a pipe.
  uint64_t EstimateSize() const;

 private:
  void OpenFile();
  void OpenMember();
  ByteStream::Fill ReadRange(Range range) const;
  void Push(ByteStream::Fill fill);
  void PushDecoder(ByteStream::Fill fill);

  Resources resources_;
  Source source_;
  std::string name_;
  uint64_t buffer_bytes_;
  std::unique_ptr<File> file_;
  std::string_view compression_;
  std::optional<uint64_t> size_;
  uint64_t stored_bytes_ = 0;
  std::atomic<double> expansion_ = 1;
  // The decoding stages. Each reads the one before.
  std::vector<std::unique_ptr<ByteStream>> streams_;
};

}  // namespace sluice
