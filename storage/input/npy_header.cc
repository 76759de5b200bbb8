#include "storage/input/npy_header.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>

#include "sluice/runtime.h"
#include "storage/base/arithmetic.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/input/cell.h"

namespace sluice {
namespace {

constexpr uint64_t kMaxHeaderBytes = MiB(1);

[[noreturn]] void FailHeader(const std::string& name) {
  Fail(ErrorKind::kInput, "{}: its .npy header is damaged or cut short; save the array again",
       name);
}

// The header is a Python dict. Returns it from the start of `key`'s value.
std::string_view ValueOf(std::string_view dict, std::string_view key, const std::string& name) {
  const size_t colon = dict.find(':', dict.find(key));
  if (colon == std::string_view::npos || Trim(dict.substr(colon + 1)).empty()) FailHeader(name);
  return Trim(dict.substr(colon + 1));
}

void ParseType(std::string_view value, const std::string& name, NpyHeader& header) {
  if (value[0] == '[') {
    Fail(ErrorKind::kInput, "{}: is an array of records; save each field as its own array", name);
  }
  const std::string_view descr = value.substr(1, value.find(value[0], 1) - 1);
  std::string_view type = descr;
  header.big_endian = type.starts_with('>');
  if (type.find_first_of("<>|=") == 0) type.remove_prefix(1);
  if (type.empty()) FailHeader(name);
  header.kind = type[0];
  if (header.kind == 'O') {
    Fail(ErrorKind::kInput,
         "{}: holds pickled Python objects, which are never loaded; save it as numbers or with "
         "astype(str)",
         name);
  }
  const uint64_t size = ParseCanonical(type.substr(1)).value_or(0);
  const bool word = std::has_single_bit(size) && size <= 8;
  const bool text = header.kind == 'S' || header.kind == 'U';
  if (text && size > kMaxIdBytes) {
    Fail(ErrorKind::kInput, "{}: holds text of {} characters, and the limit for an id is {}", name,
         size, FormatBytes(kMaxIdBytes));
  }
  if (!((text && size > 0) || (header.kind == 'f' && word && size > 1) ||
        (header.kind == 'b' && size == 1) ||
        ((header.kind == 'i' || header.kind == 'u') && word))) {
    Fail(ErrorKind::kInput, "{}: has the type {}; save it as floats, integers, bools or text", name,
         Quote(descr));
  }
  header.item_bytes = size * (header.kind == 'U' ? 4 : 1);
}

std::vector<uint64_t> ParseShape(std::string_view value, const std::string& name) {
  const size_t close = value.find(')');
  if (value[0] != '(' || close == std::string_view::npos) FailHeader(name);
  std::vector<Cell> items;
  AppendItems(Cell::Text(value.substr(1, std::min<size_t>(close - 1, 1024))), ",", items);
  std::vector<uint64_t> shape;
  for (const Cell& item : items) {
    const std::string_view text = item.text();  // Python 2 wrote 3L.
    const auto extent = ParseCanonical(text.substr(0, text.find('L')));
    if (!extent) FailHeader(name);
    shape.push_back(*extent);
  }
  return shape;
}

}  // namespace

std::string NpyHeader::TypeName() const {
  if (kind == 'b') return "bool";
  if (kind == 'S' || kind == 'U') return "text";
  if (kind == 'f') return fmt::format("float{}", 8 * item_bytes);
  return fmt::format("{}int{}", kind == 'u' ? "u" : "", 8 * item_bytes);
}

NpyHeader ReadNpyHeader(ByteStream& stream, const std::string& name) {
  std::array<char, 8> start{};
  if (!stream.ReadValue(start) || std::string_view(start.data(), kNpyMagic.size()) != kNpyMagic) {
    Fail(ErrorKind::kInput, "{}: is not an .npy file; save it with numpy.save", name);
  }
  const int version = static_cast<uint8_t>(start[6]);
  if (version < 1 || version > 3) {
    Fail(ErrorKind::kInput, "{}: has .npy version {}, and only 1 to 3 are known", name, version);
  }
  uint32_t size = 0;
  stream.Read(std::as_writable_bytes(std::span(&size, 1)).first(version == 1 ? 2 : 4));
  if (size > kMaxHeaderBytes) {
    Fail(ErrorKind::kInput, "{}: its header claims {}, and the limit is {}", name,
         FormatBytes(size), FormatBytes(kMaxHeaderBytes));
  }
  std::string dict(size, ' ');
  if (stream.Read(std::as_writable_bytes(std::span(dict))) < size) FailHeader(name);
  NpyHeader header;
  ParseType(ValueOf(dict, "descr", name), name, header);
  header.fortran_order = ValueOf(dict, "fortran_order", name).starts_with("True");
  header.shape = ParseShape(ValueOf(dict, "shape", name), name);
  return header;
}

std::string FormatNpyHeader(std::string_view descr, const std::vector<uint64_t>& shape) {
  constexpr size_t kPrefixBytes = 10;
  std::string dict = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': ({}{}), }}",
                                 descr, fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  dict.resize(RoundUp(kPrefixBytes + dict.size() + 1, 64) - kPrefixBytes - 1, ' ');
  dict += '\n';
  const std::array<char, 4> rest = {1, 0, static_cast<char>(dict.size()),
                                    static_cast<char>(dict.size() >> 8)};
  return std::string(kNpyMagic) + std::string(rest.begin(), rest.end()) + dict;
}

}  // namespace sluice
