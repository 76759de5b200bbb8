// The arrays are shown to Import as pipes, so that they get every check that files do.
#include "storage/import/import_arrays.h"

#include <fmt/compile.h>

#include <algorithm>
#include <map>

#include "storage/base/fail.h"
#include "storage/import/import.h"
#include "storage/input/npy_header.h"
#include "storage/io/overlay.h"

namespace sluice {
namespace {

// Gives the next bytes, which stay valid until the next call; or none, at the end.
using Feed = std::function<std::span<const std::byte>()>;

class FedPipe final : public File {
 public:
  FedPipe(Path path, Feed feed) : path_(std::move(path)), feed_(std::move(feed)) {}

  size_t ReadAt(uint64_t /*offset*/, std::span<std::byte> out) const override {
    size_t done = 0;
    while (done < out.size() && (!rest_.empty() || !(rest_ = feed_()).empty())) {
      const size_t size = std::min(out.size() - done, rest_.size());
      std::ranges::copy(rest_.first(size), &out[done]);
      rest_ = rest_.subspan(size);
      done += size;
    }
    return done;
  }
  void WriteAt(uint64_t /*offset*/, std::span<const std::byte> /*data*/) override {
    FailSystemCall(path_, "write", EBADF);
  }
  void Sync() override {}
  uint64_t Size() const override { return 0; }
  const Path& path() const override { return path_; }
  bool direct() const override { return false; }
  int descriptor() const override { return -1; }

 private:
  Path path_;
  Feed feed_;
  mutable std::span<const std::byte> rest_;
};

class WithPipes final : public FileSystemOverlay {
 public:
  using FileSystemOverlay::FileSystemOverlay;

  // Adds a pipe, and returns the path that errors call it by.
  Path Add(std::string_view name, Feed feed) {
    return feeds_.emplace(fmt::format("GraphArrays::{}", name), std::move(feed)).first->first;
  }

  std::unique_ptr<File> OpenPipe(const Path& path) override {
    const auto found = feeds_.find(path);
    return found == feeds_.end() ? disk().OpenPipe(path)
                                 : std::make_unique<FedPipe>(path, found->second);
  }
  PathKind KindOf(const Path& path) override {
    return feeds_.contains(path) ? PathKind::kOther : disk().KindOf(path);
  }

 private:
  std::map<Path, Feed> feeds_;
};

Feed NpyOf(std::string_view descr, const std::vector<uint64_t>& shape,
           std::span<const std::byte> values) {
  return [header = FormatNpyHeader(descr, shape), values, turn = 0]() mutable {
    ++turn;
    return turn == 1 ? BytesOf(header) : values.first(turn == 2 ? values.size() : 0);
  };
}

// The edges as text, which alone need not know its length. Line i holds the i-th edge.
Feed TextOfEdges(const GraphArrays& arrays) {
  return [&arrays, rest = arrays.edges, more = arrays.more_edges != nullptr,
          room = std::vector<GraphArrays::Edge>(4096), text = std::string()]() mutable {
    if (rest.empty() && more) {
      rest = std::span(room).first(std::min(arrays.more_edges(room), room.size()));
      more = !rest.empty();
    }
    text.clear();
    const size_t count = std::min(rest.size(), room.size());
    for (const auto& [src, dst, weight] : rest.first(count)) {
      if (src < 0 || dst < 0) {
        Fail(ErrorKind::kInput,
             "GraphArrays::edges: one goes from {} to {}, but nodes count from 0", src, dst);
      }
      fmt::format_to(std::back_inserter(text), FMT_COMPILE("{},{}"), src, dst);
      if (arrays.weighted) fmt::format_to(std::back_inserter(text), FMT_COMPILE(",{}"), weight);
      text += '\n';
    }
    rest = rest.subspan(count);
    return BytesOf(text);
  };
}

}  // namespace

ImportReport ImportArrays(const Resources& resources, const Path& dataset,
                          const GraphArrays& arrays, ImportOptions options) {
  WithPipes fs(resources.fs);
  if (!arrays.edges.empty() || arrays.more_edges) {
    if (!options.edges.empty())
      Fail(ErrorKind::kUsage, "give the edges as arrays or as files, not both");
    options.edges = {fs.Add("edges", TextOfEdges(arrays))};
    options.read_edges = {.format = FileFormat::kText, .separator = ",", .header = false};
    options.first_id = options.first_id.value_or(0);
    if (arrays.weighted) options.columns.weight = "3";
  }
  if (!arrays.features.empty()) {
    const uint64_t dim = arrays.feature_dim;
    if (dim == 0 || arrays.features.size() % dim != 0) {
      Fail(ErrorKind::kUsage,
           "GraphArrays::features has {} values, which are not rows of feature_dim, {}",
           arrays.features.size(), dim);
    }
    const Feed feed =
        NpyOf("'<f4'", {arrays.features.size() / dim, dim}, std::as_bytes(arrays.features));
    options.features.insert(options.features.begin(), fs.Add("features", feed));
  }
  const auto add = [&](std::string_view name, std::span<const int64_t> values, Path& option) {
    if (values.empty()) return;
    if (!option.empty())
      Fail(ErrorKind::kUsage, "give `{}` as an array or as a file, not both", name);
    option = fs.Add(name, NpyOf("'<i8'", {values.size()}, std::as_bytes(values)));
  };
  if (!arrays.classes.empty()) {
    options.label_kind = options.label_kind.value_or(LabelKind::kClass);
    options.unlabelled = options.unlabelled.value_or("-1");
  }
  add("classes", arrays.classes, options.labels);
  add("train", arrays.train, options.train);
  add("valid", arrays.valid, options.valid);
  add("test", arrays.test, options.test);
  return Import(
      {fs, resources.memory, resources.pool, resources.scratch, resources.monitor, resources.io},
      dataset, options);
}

}  // namespace sluice
