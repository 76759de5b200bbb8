#include <numeric>

#include "storage/base/keyed_random.h"
#include "storage/table/learned_table.h"
#include "storage/table/table_file.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

constexpr std::array kHomes = {TableHome::kMemory, TableHome::kDisk};

TableShape ShapeOf(uint64_t rows, uint32_t dim, Optimiser optimiser = Optimiser::kAdagrad) {
  return {rows, dim, optimiser, /*random_rows=*/rows - 3, /*bound=*/0.5F, /*key=*/7};
}

std::vector<float> InitialOf(const TableShape& shape) {
  std::vector<float> values(shape.rows * shape.stride());
  shape.Initial(0, values);
  return values;
}

std::vector<float> AllOf(LearnedTable& table) {
  std::vector<uint64_t> ids(table.shape().rows);
  std::iota(ids.begin(), ids.end(), 0);
  std::vector<float> values(ids.size() * table.shape().stride());
  table.Read(ids, values.data());
  return values;
}

// Adds 1 to about that share of the rows, in the table and in `model`.
void Change(BufferManager& memory, LearnedTable& table, double share, uint64_t seed,
            std::vector<float>& model) {
  const TableShape& shape = table.shape();
  Lease lease(memory, table, shape.rows);
  RandomStream random{RandomKey(seed)};
  size_t count = 0;
  for (uint64_t row = 0; row < shape.rows; ++row) {
    if (random.Unit() < share) lease.id_space()[count++] = row;
  }
  lease.Borrow(count);
  for (size_t i = 0; i < count; ++i) {
    for (size_t c = 0; c < shape.stride(); ++c) {
      lease[i][c] += 1;
      model[(lease.ids()[i] * shape.stride()) + c] += 1;
    }
  }
  lease.Return();
}

TEST(Table, ShardsStartAsTheirRowsOfTheWholeDo) {
  const TableShape whole = ShapeOf(101, 21);
  const std::vector<float> all = InitialOf(whole);
  EXPECT_NE(all[0], 0);
  EXPECT_EQ(all[21], 0);
  EXPECT_EQ(all[98 * whole.stride()], 0);
  uint64_t rows = 0;
  for (uint32_t shard = 0; shard < 3; ++shard) {
    const std::vector<float> part = InitialOf(whole.Shard(shard, 3));
    for (size_t row = 0; row < part.size() / whole.stride(); ++row, ++rows) {
      EXPECT_TRUE(std::equal(&part[row * whole.stride()],
                             &part[row * whole.stride()] + whole.stride(),
                             &all[((row * 3) + shard) * whole.stride()]));
    }
  }
  EXPECT_EQ(rows, whole.rows);
}

TEST(Table, KeepsAnyRowsOfAnyWidthAndResumesInEitherHome) {
  for (const TableShape& shape : {ShapeOf(9001, 100), ShapeOf(4, 1, Optimiser::kSgd),
                                  ShapeOf(70, 4000, Optimiser::kMomentum)}) {
    Sandbox sandbox;
    std::vector<float> model = InitialOf(shape);
    for (uint64_t turn = 0; turn < 4; ++turn) {
      const auto table =
          OpenLocalTable(sandbox.resources, shape, kHomes[(turn + 1) / 2 % 2 == 0 ? 1 : 0],
                         sandbox.folder / "t", turn);
      ASSERT_EQ(AllOf(*table), model);
      for (const double share : {0.01, 0.3, 1.0})
        Change(sandbox.memory, *table, share, turn, model);
      ASSERT_EQ(AllOf(*table), model);
      table->Save(turn + 1);
      if (turn == 2) table->Trim();
      std::vector<float> dropped = model;
      Change(sandbox.memory, *table, 0.5, 9, dropped);
    }
  }
}

// The caller records a checkpoint once Save returns. Until then it would ask for the one before.
TEST(Table, NoFailedCallOrPowerCutDamagesTheCheckpointThatWasRecorded) {
  const TableShape shape = ShapeOf(60, 100);
  for (const TableHome home : kHomes) {
    for (int call = 0;; ++call) {
      const TempFolder root;
      FaultyFileSystem disk(root.path());
      Sandbox sandbox({.fs = &disk});
      std::vector<float> model = InitialOf(shape);
      std::vector<float> recorded = model;
      uint64_t checkpoint = 1;
      OpenLocalTable(sandbox.resources, shape, home, root / "t", 0)->Save(1);
      call % 2 == 0 ? disk.DieAtCall(call / 2) : disk.FailCall(call / 2, ENOSPC);
      try {
        const auto table = OpenLocalTable(sandbox.resources, shape, home, root / "t", 1);
        while (checkpoint < 3) {
          Change(sandbox.memory, *table, 0.2, checkpoint, model);
          Change(sandbox.memory, *table, 0.9, checkpoint, model);
          table->Save(checkpoint + 1);
          ++checkpoint;
          recorded = model;
        }
        table->Trim();
      } catch (const Error& error) {
        ASSERT_EQ(error.kind(), ErrorKind::kSystem) << error.what();
      }
      // A kill keeps the writes that were not flushed, and a power cut loses them.
      disk.Heal();
      LearnedTableFile::Verify(sandbox.resources, root / "t", shape.bytes(), checkpoint);
      disk.LosePower();
      ASSERT_EQ(AllOf(*OpenLocalTable(sandbox.resources, shape, home, root / "t", checkpoint)),
                recorded)
          << call;
      if (!disk.fault_fired()) break;
    }
  }
}

TEST(Table, IsNotSavedAfterAWriteHasFailed) {
  const TempFolder root;
  FaultyFileSystem disk(root.path());
  Sandbox sandbox({.fs = &disk});
  const auto table =
      OpenLocalTable(sandbox.resources, ShapeOf(64, 16), TableHome::kDisk, root / "t", 0);
  Lease lease(sandbox.memory, *table, 64);
  lease.Borrow({0, 64});
  disk.FailCall(0);
  EXPECT_THAT([&] { lease.Return(); }, FailsWith(ErrorKind::kSystem, "side-0.bin"));
  EXPECT_THAT([&] { table->Save(1); }, FailsWith(ErrorKind::kSystem, "a write has failed"));
}

TEST(Table, NamesAFileThatIsDamaged) {
  for (const std::string name : {"side-0.bin", "map-1"}) {
    Sandbox sandbox;
    const TableShape shape = ShapeOf(500, 16);
    OpenLocalTable(sandbox.resources, shape, TableHome::kMemory, sandbox.folder / "t", 0)->Save(1);
    FlipBit(sandbox.folder / "t" / name, 40);
    for (const TableHome home : kHomes) {
      EXPECT_THAT(
          [&] { AllOf(*OpenLocalTable(sandbox.resources, shape, home, sandbox.folder / "t", 1)); },
          FailsWith(ErrorKind::kDamaged, name));
    }
  }
}

}  // namespace
}  // namespace sluice::test
