#include "storage/schema/warehouse.h"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>

#include "storage/base/fail.h"
#include "storage/format/publish.h"
#include "storage/import/import_options.h"
#include "storage/import/space.h"
#include "storage/io/paths.h"
#include "storage/parquet/parquet.h"
#include "storage/schema/shop.h"
#include "storage/schema/times.h"

namespace sluice {
namespace {

// It is written first, and shows that --force may replace the tables beside it.
constexpr std::string_view kWarehouseMarker = ".sluice-warehouse";
constexpr uint64_t kOrdersPerPart = uint64_t{1} << 23;
constexpr uint64_t kRowsPerReport = uint64_t{1} << 16;
constexpr uint64_t kWarehouseBytesPerRow = 24;
constexpr int64_t kFirstValidDay = 71;
constexpr int64_t kFirstTestDay = 81;

// The schema of the tables in these folders, each of which is empty or ends in a slash.
std::string ShopSchema(std::span<const std::string> folders) {
  const auto files = [&](std::string_view name) {
    std::vector<std::string> paths;
    for (const std::string& folder : folders) paths.push_back(folder + std::string(name));
    return paths.size() == 1 ? paths[0] : fmt::format("[{}]", fmt::join(paths, ", "));
  };
  return fmt::format(R"(nodes:
  users:
    file: {}
    id: user_id
    time: signed_up
  items:
    file: {}
    id: item_id
    time: listed_at
    encode: {{price: log}}
  orders:
    file: {}
    id: order_id
    time: placed_at
    references: {{user_id: users, item_id: items}}
    encode: {{amount: log}}
tasks:
  churn:   # Does the user order nothing in the next {} days?
    file: {}
    node: {{user_id: users}}
    time: as_of
    label: churned
    kind: class
    split: {{valid_from: {}, test_from: {}}}
)",
                     files("users.parquet"), files("items.parquet"), files("orders/"),
                     Shop::kPeriodDays, files("churn.parquet"),
                     FormatTime(Shop::StartOfDay(kFirstValidDay)),
                     FormatTime(Shop::StartOfDay(kFirstTestDay)));
}

// Removes what an earlier run wrote, the schemas first, and leaves all else.
void RemoveWarehouse(FileSystem& fs, const Path& folder) {
  const auto matches = [](const char* pattern, const std::string& name) {
    return fnmatch(pattern, name.c_str(), FNM_EXTMATCH) == 0;
  };
  for (const char* schema : {"graph.yaml", "all.yaml"}) {
    if (fs.KindOf(folder / schema) == PathKind::kFile) fs.Remove(folder / schema);
  }
  for (const std::string& name : fs.List(folder)) {
    const Path path = folder / name;
    if (fs.KindOf(path) != PathKind::kFolder) {
      if (matches("@(users|items|churn|part-+([0-9])).parquet?(.partial)", name)) fs.Remove(path);
    } else if (matches("@(orders|day-+([0-9]))", name) && !IsLink(path)) {
      RemoveWarehouse(fs, path);
      if (fs.List(path).empty()) fs.Remove(path);
    }
  }
}

// Returns whether the folder holds an earlier warehouse.
bool CheckWarehouseIsFree(FileSystem& fs, const Path& folder, bool force) {
  const PathKind kind = fs.KindOf(folder);
  if (kind == PathKind::kMissing ||
      (kind == PathKind::kFolder && std::ranges::all_of(fs.List(folder), IsHousekeeping))) {
    return false;
  }
  if (kind != PathKind::kFolder || fs.KindOf(folder / kWarehouseMarker) != PathKind::kFile) {
    Fail(ErrorKind::kUsage,
         "{}: exists, and `generate --tables` did not write it; name a new folder",
         folder.string());
  }
  if (!force) Fail(ErrorKind::kUsage, "{}: exists; pass --force to replace it", folder.string());
  return true;
}

class WarehouseWriter {
 public:
  WarehouseWriter(const Resources& resources, const GenerateOptions& options)
      : resources_(resources),
        shop_(options.rows, options.seed),
        expected_rows_(options.rows + (options.rows * options.days / Shop::kHistoryDays)) {}

  // Writes the rows that became known from the start of day `first` to the start of day `end`.
  DatasetInfo WriteDays(const Path& folder, int64_t first, int64_t end) {
    resources_.fs.CreateFolders(folder / "orders");
    DatasetInfo info;
    info.node_types["users"] =
        WriteMembers(folder / "users.parquet", Shop::UserColumns(), &Shop::WriteUser,
                     {first == 0 ? 0 : shop_.users(first), shop_.users(end)});
    info.node_types["items"] =
        WriteMembers(folder / "items.parquet", Shop::ItemColumns(), &Shop::WriteItem,
                     {first == 0 ? 0 : shop_.items(first), shop_.items(end)});
    info.node_types["orders"] = WriteOrders(folder / "orders", first, end);
    info.tasks = {WriteChurn(folder / "churn.parquet", first, end)};
    return info;
  }

  uint64_t bytes() const { return bytes_; }

 private:
  uint64_t WriteMembers(const Path& path, std::span<const WrittenColumn> columns,
                        void (Shop::*write)(uint64_t, RowWriter&) const, Range members) {
    const auto out = CreateParquetRows(resources_, path, columns);
    for (uint64_t member = members.begin; member < members.end; ++member) {
      (shop_.*write)(member, *out);
      CountRow();
    }
    Commit(*out, path);
    return members.size();
  }

  uint64_t WriteOrders(const Path& folder, int64_t first, int64_t end) {
    const auto part = [&](uint64_t row) {
      return folder / fmt::format("part-{}.parquet", row / kOrdersPerPart);
    };
    auto out = CreateParquetRows(resources_, part(0), Shop::OrderColumns());
    uint64_t rows = 0;
    for (int64_t day = first; day < end; ++day) {
      for (uint64_t turn = 0; turn < shop_.slots(); ++turn) {
        if (!shop_.WriteOrder(day, turn, orders_ + 1, *out)) continue;
        ++orders_;
        CountRow();
        if (++rows % kOrdersPerPart != 0) continue;
        Commit(*out, part(rows - 1));
        out.reset();
        out = CreateParquetRows(resources_, part(rows), Shop::OrderColumns());
      }
    }
    Commit(*out, part(rows));
    return rows;
  }

  // A label is known once its period has ended. The first period has no past, and gets none.
  TaskInfo WriteChurn(const Path& path, int64_t first, int64_t end) {
    const auto out = CreateParquetRows(resources_, path, Shop::ChurnColumns());
    TaskInfo task{.name = "churn",
                  .type = "users",
                  .timed = true,
                  .label_kind = LabelKind::kClass,
                  .classes = 2};
    for (int64_t day = std::max(first + 1 - Shop::kPeriodDays, Shop::kPeriodDays);
         day + Shop::kPeriodDays <= end; ++day) {
      uint64_t& later = day < kFirstTestDay ? task.valid : task.test;
      uint64_t& examples = day < kFirstValidDay ? task.train : later;
      for (uint64_t user = Shop::FirstUserDue(day); user < shop_.users(day);
           user += Shop::kPeriodDays) {
        if (!shop_.WriteChurn(day, user, *out)) continue;
        ++examples;
        CountRow();
      }
    }
    Commit(*out, path);
    return task;
  }

  void CountRow() {
    if (++rows_ % kRowsPerReport != 0) return;
    resources_.monitor.CheckStop();
    resources_.monitor.Report({"writing tables", "rows", rows_, std::max(rows_, expected_rows_)});
  }

  void Commit(RowWriter& out, const Path& path) {
    resources_.monitor.CheckStop();
    out.Commit();
    bytes_ += resources_.fs.StampOf(path).bytes;
  }

  const Resources& resources_;
  Shop shop_;
  uint64_t expected_rows_;
  uint64_t rows_ = 0;
  uint64_t orders_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace

ImportReport GenerateTables(const Resources& resources, const Path& folder,
                            const GenerateOptions& options) {
  FileSystem& fs = resources.fs;
  CheckRows(options);
  RequireParquet(folder);
  const uint64_t least = ParquetRowsFootprint(Shop::OrderColumns().size());
  resources.memory.Require(least, "generating tables");
  const bool replaces = CheckWarehouseIsFree(fs, folder, options.force);
  ImportReport report{.minimum_memory = resources.memory.BudgetFor(least)};
  report.info.bytes = options.rows * kWarehouseBytesPerRow / Shop::kHistoryDays *
                      (Shop::kHistoryDays + options.days);
  if (options.dry_run) return report;

  fs.CreateFolders(folder);
  const std::unique_ptr<FolderLock> lock = LockFolder(fs, folder);
  if (replaces) RemoveWarehouse(fs, folder);
  RequireDiskSpace(fs, folder, report.info.bytes);
  PublishFile(fs, folder / kWarehouseMarker, {});
  WarehouseWriter writer(resources, options);
  report.info = writer.WriteDays(folder, 0, Shop::kHistoryDays);
  std::vector<std::string> folders = {""};
  const std::string schema = ShopSchema(folders);
  for (int64_t day = Shop::kHistoryDays; day < Shop::kHistoryDays + options.days; ++day) {
    const Path daily = folder / folders.emplace_back(fmt::format("day-{}/", folders.size()));
    writer.WriteDays(daily, day, day + 1);
    PublishFile(fs, daily / "graph.yaml", BytesOf(schema));
  }
  if (options.days > 0) PublishFile(fs, folder / "all.yaml", BytesOf(ShopSchema(folders)));
  PublishFile(fs, folder / "graph.yaml", BytesOf(schema));
  report.info.bytes = writer.bytes();
  return report;
}

}  // namespace sluice
