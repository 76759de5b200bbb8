// Streams that decode other streams. `source` outlives the result, and errors start with `name`.
#pragma once

#include <cstdint>
#include <string>

#include "storage/io/byte_stream.h"

namespace sluice {

// Decodes one gzip member after another, as `cat` and bgzip make them.
ByteStream::Fill GzipDecoder(BufferManager& memory, ByteStream& source, const std::string& name);
// Decodes bare DEFLATE data, as in a ZIP file.
ByteStream::Fill DeflateDecoder(BufferManager& memory, ByteStream& source, const std::string& name);
// Decodes zstd. Its window, whose size the file chooses, is charged to `memory`.
ByteStream::Fill ZstdDecoder(BufferManager& memory, ByteStream& source, const std::string& name);
// Passes on the bytes of `fill`, and throws at their end unless their CRC-32 is `crc`.
ByteStream::Fill CrcChecker(ByteStream::Fill fill, uint32_t crc, const std::string& name);

}  // namespace sluice
