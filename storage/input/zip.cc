// Offsets are those of PKWARE's APPNOTE.TXT, sections 4.3 and 4.5.3.
#include "storage/input/zip.h"

#include <algorithm>
#include <cstring>

#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr uint64_t kMaxMembers = 4096;
constexpr uint64_t kEndBytes = 22;
constexpr uint64_t kLocatorBytes = 20;
constexpr uint64_t kEntryBytes = 46;
constexpr uint64_t kLocalHeaderBytes = 30;
constexpr uint32_t kSeeZip64 = 0xFFFF'FFFF;

class ZipReader {
 public:
  ZipReader(FileSystem& fs, const Path& path)
      : file_(fs.Open(path, Access::kBuffered)), size_(file_->Size()) {}

  std::vector<ZipMember> List() {
    const uint64_t tail_at = size_ - std::min<uint64_t>(size_, kEndBytes + UINT16_MAX);
    const std::string tail = Read(tail_at, size_ - tail_at, "");
    const size_t end = tail.rfind("PK\5\6");
    if (end == std::string::npos) FailDamaged();
    uint64_t count = Field<uint16_t>(tail, end + 10);
    uint64_t at = Field<uint32_t>(tail, end + 16);
    if (tail_at + end >= kLocatorBytes) {
      const std::string locator = Read(tail_at + end - kLocatorBytes, kLocatorBytes, "");
      if (locator.starts_with("PK\6\7")) {
        const std::string end64 = Read(Field<uint64_t>(locator, 8), 56, "PK\6\6");
        count = Field<uint64_t>(end64, 32);
        at = Field<uint64_t>(end64, 48);
      }
    }
    if (count > kMaxMembers) {
      Fail(ErrorKind::kInput, "{}: has {} members, and the limit is {}; unpack it",
           file_->path().string(), count, kMaxMembers);
    }
    std::vector<ZipMember> members;
    while (members.size() < count) members.push_back(ReadEntry(at));
    return members;
  }

 private:
  ZipMember ReadEntry(uint64_t& at) {
    const std::string entry = Read(at, kEntryBytes, "PK\1\2");
    ZipMember member{.name = Read(at + kEntryBytes, Field<uint16_t>(entry, 28), ""),
                     .size = Field<uint32_t>(entry, 24),
                     .crc = Field<uint32_t>(entry, 16)};
    at += kEntryBytes + member.name.size();
    const std::string extra = Read(at, Field<uint16_t>(entry, 30), "");
    at += extra.size() + Field<uint16_t>(entry, 32);

    uint64_t stored = Field<uint32_t>(entry, 20);
    uint64_t header_at = Field<uint32_t>(entry, 42);
    for (size_t i = 0; i + 4 <= extra.size(); i += 4 + Field<uint16_t>(extra, i + 2)) {
      if (Field<uint16_t>(extra, i) != 1) continue;
      size_t next = i + 4;
      for (uint64_t* value : {&member.size, &stored, &header_at}) {
        if (*value != kSeeZip64) continue;
        *value = Field<uint64_t>(extra, next);
        next += sizeof(uint64_t);
      }
    }

    const auto method = Field<uint16_t>(entry, 10);
    if ((Field<uint16_t>(entry, 8) & 1) != 0 || (method != 0 && method != 8)) {
      Fail(ErrorKind::kInput,
           "{}: is encrypted, or packed by a method other than deflate; unpack it",
           file_->path().string());
    }
    member.deflated = method == 8;
    const std::string header = Read(header_at, kLocalHeaderBytes, "PK\3\4");
    const uint64_t begin =
        header_at + header.size() + Field<uint16_t>(header, 26) + Field<uint16_t>(header, 28);
    if (begin > size_ || stored > size_ - begin) FailDamaged();
    member.stored = {begin, begin + stored};
    if (member.name.ends_with(".npy")) member.name.resize(member.name.size() - 4);
    return member;
  }

  std::string Read(uint64_t offset, uint64_t size, std::string_view signature) const {
    if (offset > size_ || size > size_ - offset) FailDamaged();
    std::string bytes(size, '\0');
    file_->ReadExactly(offset, std::as_writable_bytes(std::span(bytes)));
    if (!bytes.starts_with(signature)) FailDamaged();
    return bytes;
  }

  template <typename T>
  T Field(const std::string& record, size_t offset) const {
    if (offset + sizeof(T) > record.size()) FailDamaged();
    T value;
    std::memcpy(&value, &record[offset], sizeof(T));
    return value;
  }

  [[noreturn]] void FailDamaged() const {
    Fail(ErrorKind::kInput, "{}: is truncated or damaged, or is not an .npz file; copy it again",
         file_->path().string());
  }

  std::unique_ptr<File> file_;
  uint64_t size_;
};

}  // namespace

std::vector<ZipMember> ListZip(FileSystem& fs, const Path& path) {
  return ZipReader(fs, path).List();
}

}  // namespace sluice
