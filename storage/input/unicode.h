// Bytes to UTF-8 text, by ICU.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "storage/io/byte_stream.h"

namespace sluice {

// Consumes the byte order mark that `source` starts with, and returns the name of its encoding.
// Empty if there is no mark.
std::string TakeByteOrderMark(ByteStream& source);

// Decodes from `encoding`, a name that ICU knows. `source` outlives the result, and errors start
// with `name`.
ByteStream::Fill TextDecoder(ByteStream& source, const std::string& encoding,
                             const std::string& name);

bool IsUtf8(std::string_view text);

// Writes one code point, in up to four bytes, and returns their end.
char* AppendUtf8(uint32_t code, char* out);

// Text that is equal for all ways to write `text` in upper and lower case, and with accents joined
// to their letters or apart.
std::string FoldCase(std::string_view text);

}  // namespace sluice
