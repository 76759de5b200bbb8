// One suite for the three readers, on their own and under a Scanner.
#include "storage/io/reader.h"

#include <numeric>

#include "storage/base/keyed_random.h"
#include "storage/scan/gather.h"
#include "storage/scan/scanner.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// Element i of the file is 3 i. It ends inside a block and inside a chunk.
constexpr uint64_t kElements = (MiB(13) + 8000) / sizeof(uint64_t);
constexpr uint64_t kBytes = kElements * sizeof(uint64_t);

// A file whose every read fails, for each back end: its descriptor is open only for writing.
class UnreadableFile final : public File {
 public:
  explicit UnreadableFile(Path path)
      : path_(std::move(path)), handle_(std::fopen(path_.c_str(), "ae"), std::fclose) {}

  size_t ReadAt(uint64_t, std::span<std::byte>) const override {
    FailSystemCall(path_, "read", EIO);
  }
  void WriteAt(uint64_t, std::span<const std::byte>) override {}
  void Sync() override {}
  uint64_t Size() const override { return std::filesystem::file_size(path_); }
  const Path& path() const override { return path_; }
  bool direct() const override { return false; }
  int descriptor() const override { return fileno(handle_.get()); }

 private:
  Path path_;
  std::unique_ptr<FILE, int (*)(FILE*)> handle_;
};

class Readers : public testing::TestWithParam<IoBackend> {
 protected:
  void SetUp() override {
    if (GetParam() == IoBackend::kUring) {
      const std::string why = OpenReader(IoBackend::kAuto).fallback;
      if (!why.empty()) GTEST_SKIP() << why;
    }
    BlockFileWriter writer(box.resources, box.folder / "data", MiB(1));
    for (uint64_t i = 0; i < kElements; ++i) writer.AppendValue(3 * i);
    const FileRecord record = writer.Finish();
    file = BlockFile::Open(box.resources, box.folder / "data", record);
  }

  Scanner MakeScanner(Caching caching = Caching::kNever) const {
    return {box.resources, ScanShape::Smallest(kBytes, GetParam()), caching};
  }

  // Checks the order and the contents of the pieces, and returns their blocks.
  static std::vector<uint64_t> Scan(Scanner& scanner, const BlockFile& from,
                                    const BlockSet& wanted) {
    std::vector<uint64_t> blocks;
    uint64_t wrong = 0;
    scanner.Scan(from, wanted, [&](std::span<const Piece> pieces) {
      for (const Piece& piece : pieces) {
        const auto* values = reinterpret_cast<const uint64_t*>(piece.bytes.data());
        for (uint64_t at = piece.offset; at < std::min(piece.end(), kBytes); at += 8) {
          wrong += values[(at - piece.offset) / 8] == at / 8 * 3 ? 0 : 1;
          if (at % kBlockBytes == 0) blocks.push_back(at / kBlockBytes);
        }
      }
    });
    EXPECT_EQ(wrong, 0);
    EXPECT_EQ(std::ranges::adjacent_find(blocks, std::greater_equal()), blocks.end());
    return blocks;
  }

  Path data_path() const { return box.folder / "data.bin"; }

  Sandbox box{{.io = GetParam()}};
  std::unique_ptr<BlockFile> file;
};

TEST_P(Readers, FillGroupsInTheOrderOfSubmission) {
  const auto reader = OpenReader(GetParam()).reader;
  EXPECT_EQ(reader->backend(), GetParam());
  const auto out = box.memory.AllocateArray<uint64_t>(Reader::kMaxReads * 512, "reads");
  const RandomPermutation block(file->blocks() - 1, RandomKey(1));
  std::vector<ReadRequest> reads;
  reads.reserve(Reader::kMaxReads);
  for (size_t i = 0; i < Reader::kMaxReads; ++i) {
    reads.push_back(
        {block(i) * kBlockBytes, std::as_writable_bytes(out.span().subspan(i * 512, 512))});
  }
  for (size_t i = 0; i < reads.size(); i += 256) {
    reader->Submit(file->data(), std::span(reads).subspan(i, 256));
  }
  for (size_t i = 0; i < reads.size(); ++i) {
    if (i % 256 == 0) reader->Await();
    ASSERT_EQ(out[(i * 512) + 511], 3 * ((block(i) * 512) + 511));
  }
}

TEST_P(Readers, ReportTheEndOfTheFileAndWorkAgainAfterDraining) {
  const auto reader = OpenReader(GetParam()).reader;
  const auto out = box.memory.AllocateArray<uint64_t>(2048, "reads");
  const auto bytes = std::as_writable_bytes(out.span());
  const ReadRequest past{(file->blocks() - 1) * kBlockBytes, bytes.first(2 * kBlockBytes)};
  const ReadRequest good{kBlockBytes, bytes.last(kBlockBytes)};
  reader->Submit(file->data(), {&past, 1});
  reader->Submit(file->data(), {&good, 1});
  EXPECT_THAT([&] { reader->Await(); }, FailsWith(ErrorKind::kDamaged, "data.bin: is truncated"));
  reader->Drain();
  std::ranges::fill(out, 0);
  reader->Submit(file->data(), {&good, 1});
  reader->Await();
  EXPECT_EQ(out[2047], 3 * 1023);
}

TEST_P(Readers, ScanADenseSetInFewLargeReads) {
  Scanner scanner = MakeScanner();
  EXPECT_EQ(Scan(scanner, *file, BlockSet({0, kBytes})).size(), file->blocks());
  EXPECT_EQ(scanner.stats().bytes_read, file->blocks() * kBlockBytes);
  EXPECT_LE(scanner.stats().reads, CeilDiv(kBytes, kChunkBytes));
}

TEST_P(Readers, ScanEveryWantedBlockAtAnyDensity) {
  Scanner scanner = MakeScanner();
  RandomStream random(RandomKey(2));
  for (const uint64_t count : {0, 1, 20, 400, 5000}) {
    BlockSet wanted(box.memory, kBytes);
    std::set<uint64_t> expected;
    for (uint64_t i = 0; i < count; ++i) {
      const uint64_t offset = random.Below(kBytes);
      wanted.Add(offset, 1);
      expected.insert(offset / kBlockBytes);
    }
    const std::vector<uint64_t> seen = Scan(scanner, *file, wanted);
    EXPECT_TRUE(std::ranges::includes(seen, expected)) << count;
    EXPECT_LE(seen.size(), 7 * count);
  }
}

TEST_P(Readers, ReadAFileThatFitsOnlyOnce) {
  Scanner scanner = MakeScanner(Caching::kDense);
  for (int pass = 0; pass < 3; ++pass) Scan(scanner, *file, BlockSet({0, kBytes}));
  EXPECT_EQ(scanner.stats().bytes_read, file->blocks() * kBlockBytes);
  EXPECT_EQ(scanner.stats().cached_bytes, 2 * scanner.stats().bytes_read);
}

TEST_P(Readers, RefuseAFlippedBitAndGoOnWithOtherBlocks) {
  FlipBit(data_path(), MiB(5) + 17);
  Scanner scanner = MakeScanner(Caching::kAll);
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_THAT([&] { Scan(scanner, *file, BlockSet({0, kBytes})); },
                FailsWith(ErrorKind::kDamaged, "the block at byte 5242880 fails its checksum"));
  }
  EXPECT_FALSE(Scan(scanner, *file, BlockSet({MiB(8), kBytes})).empty());
}

TEST_P(Readers, RefuseAFileThatWasCutWhileOpen) {
  std::filesystem::resize_file(data_path(), MiB(7) + 100);
  Scanner scanner = MakeScanner();
  EXPECT_THAT([&] { Scan(scanner, *file, BlockSet({0, kBytes})); },
              FailsWith(ErrorKind::kDamaged, "is truncated"));
}

TEST_P(Readers, PassOnAFailedReadAndStayUsable) {
  const BlockFile broken(box.memory, std::make_unique<UnreadableFile>(data_path()),
                         LocalFileSystem().Open(box.folder / "data.sum", Access::kBuffered),
                         kBytes);
  Scanner scanner = MakeScanner();
  EXPECT_THAT([&] { Scan(scanner, broken, BlockSet({0, kBytes})); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("data.bin: cannot")));
  EXPECT_EQ(Scan(scanner, *file, BlockSet({0, kBytes})).size(), file->blocks());
}

TEST_P(Readers, DrainWhenTheVisitorThrows) {
  Scanner scanner = MakeScanner();
  const auto give_up = [](std::span<const Piece>) { throw std::runtime_error("enough"); };
  EXPECT_THROW(scanner.Scan(*file, BlockSet({0, kBytes}), give_up), std::runtime_error);
  std::array<uint64_t, 700> values{};
  scanner.Read(*file, kChunkBytes - 800, std::as_writable_bytes(std::span(values)));
  EXPECT_EQ(values.back(), 3 * (((kChunkBytes - 800) / 8) + 699));
}

TEST_P(Readers, GatherElementsInPlace) {
  RandomStream random(RandomKey(3));
  std::vector<std::vector<uint64_t>> lists = {
      {}, {0, 0, kElements - 1}, std::vector<uint64_t>(9000)};
  for (uint64_t& index : lists[2]) index = random.Below(kElements);
  std::ranges::sort(lists[2]);
  auto expected = lists;
  for (auto& list : expected) {
    for (uint64_t& index : list) index *= 3;
  }
  Scanner scanner = MakeScanner();
  GatherInPlace(scanner, *file, 8, 3 * kElements,
                std::vector<std::span<uint64_t>>(lists.begin(), lists.end()));
  EXPECT_EQ(lists, expected);

  const auto gather = [&](uint64_t index, uint32_t width, uint64_t limit) {
    const std::span<uint64_t> list(&index, 1);
    GatherInPlace(scanner, *file, width, limit, {&list, 1});
    return index;
  };
  EXPECT_EQ(gather(10, 4, 16), 15);
  EXPECT_THAT([&] { gather(10, 4, 15); }, FailsWith(ErrorKind::kDamaged, "out of range"));
  EXPECT_THAT([&] { gather(kElements, 8, UINT64_MAX); },
              FailsWith(ErrorKind::kDamaged, "out of range"));
}

INSTANTIATE_TEST_SUITE_P(, Readers,
                         testing::Values(IoBackend::kUring, IoBackend::kPread, IoBackend::kMmap),
                         [](const auto& test) { return std::string(Name(test.param)); });

}  // namespace
}  // namespace sluice::test
