#include "storage/format/block_file.h"

#include "storage/base/keyed_random.h"
#include "storage/format/block_stream.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

std::string Noise(size_t size) {
  std::string bytes(size, 0);
  RandomStream random{RandomKey(size)};
  for (char& byte : bytes) byte = static_cast<char>(random.Next());
  return bytes;
}

FileRecord Write(const Sandbox& box, std::string_view bytes, uint64_t buffer_bytes = KiB(8)) {
  BlockFileWriter writer(box.resources, box.folder / "data", buffer_bytes);
  for (size_t at = 0; at < bytes.size(); at += 3001) writer.Append(BytesOf(bytes.substr(at, 3001)));
  return writer.Finish();
}

std::string Read(const Sandbox& box, const FileRecord& record, Range range) {
  const auto file = BlockFile::Open(box.resources, box.folder / "data", record);
  const auto stream = StreamOf(box.resources.memory, *file, range, KiB(8));
  std::string bytes(range.size() + 1, 0);
  bytes.resize(stream->Read(std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

TEST(BlockFile, GivesBackAnyRangeOfWhatWasWritten) {
  const Sandbox box;
  for (const size_t size : {0, 1, 4096, 8192, 8193, 100'000}) {
    const std::string bytes = Noise(size);
    const FileRecord record = Write(box, bytes);
    EXPECT_EQ(record.bytes, size);
    EXPECT_EQ(Read(box, record, {0, size}), bytes);
    EXPECT_EQ(Read(box, record, {size / 3, size / 2}),
              bytes.substr(size / 3, (size / 2) - (size / 3)));
  }
}

TEST(BlockFile, HasADigestThatDependsOnItsBytesAlone) {
  const Sandbox box;
  std::string bytes = Noise(100'000);
  const std::string digest = Write(box, bytes).digest;
  EXPECT_EQ(Write(box, bytes, MiB(1)).digest, digest);
  bytes.back() ^= 1;
  EXPECT_NE(Write(box, bytes).digest, digest);
}

TEST(BlockFile, NoticesEachKindOfDamage) {
  const Sandbox box;
  const std::string bytes = Noise(KiB(40));
  const FileRecord record = Write(box, bytes);
  const auto read = [&] { Read(box, record, {0, bytes.size()}); };

  WriteBytes(box.folder / "data.bin",
             bytes.substr(4096, 4096) + bytes.substr(0, 4096) + bytes.substr(8192));
  EXPECT_THAT(read, FailsWith(ErrorKind::kDamaged, "the block at byte 0 fails"));
  WriteBytes(box.folder / "data.bin", bytes.substr(0, 8192));
  EXPECT_THAT(read, FailsWith(ErrorKind::kDamaged, "data.bin: is truncated"));
  WriteBytes(box.folder / "data.bin", bytes);
  FlipBit(box.folder / "data.sum", 5);
  EXPECT_THAT(read, FailsWith(ErrorKind::kDamaged, "data.sum: is damaged"));
}

TEST(ScratchSpace, StopsAtItsLimitAndGetsSpaceBackWhenFilesClose) {
  Sandbox box({.scratch_limit = KiB(100)});
  const std::string bytes = Noise(KiB(60));
  auto first = box.scratch.Create(Access::kBuffered);
  first->WriteAt(0, BytesOf(bytes));
  EXPECT_THAT(LocalFileSystem().List(box.folder.path()), testing::IsEmpty());
  EXPECT_THAT([&] { box.scratch.Require(KiB(50)); }, FailsWith(ErrorKind::kBudget, "110 KiB"));
  const auto write = [&] { box.scratch.Create(Access::kBuffered)->WriteAt(0, BytesOf(bytes)); };
  EXPECT_THAT(write, FailsWith(ErrorKind::kBudget, "--scratch-limit is 100 KiB"));
  first.reset();
  EXPECT_NO_THROW(write());
  EXPECT_EQ(box.scratch.peak_bytes(), KiB(60));
}

}  // namespace
}  // namespace sluice::test
