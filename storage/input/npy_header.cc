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

[[noreturn]] void FailRecords(const std::string& name) {
  Fail(ErrorKind::kInput, "{}: is an array of records; save each field as its own array", name);
}

void ParseType(std::string_view value, const std::string& name, NpyHeader& header) {
  if (value[0] == '[') FailRecords(name);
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

// `value` starts as NumPy writes it: [('node', '<U8'), ('part', '<i8')].
void ParseFields(std::string_view value, const std::string& name, NpyHeader& header) {
  constexpr size_t kMostFields = 64;
  const auto take_until = [&](std::string_view mark) {
    const size_t at = value.find(mark);
    if (at == std::string_view::npos) FailRecords(name);
    const std::string_view taken = value.substr(0, at);
    value.remove_prefix(at + mark.size());
    return taken;
  };
  header.kind = 'V';
  header.item_bytes = 0;
  do {
    if (take_until("('") != (header.fields.empty() ? "[" : ", ")) FailRecords(name);
    const std::string_view field = take_until("', ");
    const std::string_view descr = take_until(")");
    if (!descr.starts_with('\'') || !descr.ends_with('\'')) FailRecords(name);
    NpyHeader type;
    ParseType(descr, name, type);
    if (type.big_endian || header.fields.size() == kMostFields) FailRecords(name);
    header.fields.push_back({std::string(field), type.kind, type.item_bytes});
    header.item_bytes += type.item_bytes;
  } while (!value.starts_with(']'));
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
  if (kind == 'V') return "records";
  if (kind == 'S' || kind == 'U') return "text";
  if (kind == 'f') return fmt::format("float{}", 8 * item_bytes);
  return fmt::format("{}int{}", kind == 'u' ? "u" : "", 8 * item_bytes);
}

NpyHeader ReadNpyHeader(ByteStream& stream, const std::string& name, NpyRecords records) {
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
  const std::string_view descr = ValueOf(dict, "descr", name);
  const bool has_fields = descr[0] == '[' && records == NpyRecords::kAccept;
  has_fields ? ParseFields(descr, name, header) : ParseType(descr, name, header);
  // A field's name may contain a key's, so the other keys are looked for after the fields.
  const std::string_view rest =
      has_fields ? descr.substr(descr.find(")]")) : std::string_view(dict);
  header.fortran_order = ValueOf(rest, "fortran_order", name).starts_with("True");
  header.shape = ParseShape(ValueOf(rest, "shape", name), name);
  if (has_fields && header.shape.size() != 1) FailRecords(name);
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
