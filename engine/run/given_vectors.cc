#include "engine/run/given_vectors.h"

#include <algorithm>
#include <cmath>

#include "storage/base/fail.h"
#include "storage/dataset/link_view.h"
#include "storage/input/cell.h"
#include "storage/relational/stored_rows.h"

namespace sluice {
namespace {

[[noreturn]] void FailNoEnd(const LinkView& view, std::string_view flag, std::string_view value) {
  Fail(ErrorKind::kUsage, "{} is {}, but the task has vectors only for {}{}", flag, Quote(value),
       view.src.name, view.two_types() ? " and " + view.dst.name : "");
}

}  // namespace

GivenVectors::GivenVectors(const Graph& view, const TrainOptions& options)
    : dim_(options.learned.dim) {
  const LinkView& links = *view.link_view();
  const std::string& given = options.link.given;
  const auto names = [&](const NodeSet& set) {
    return given == set.name || given.starts_with(set.name + ".");
  };
  if (!names(links.src) && !names(links.dst)) FailNoEnd(links, "--given", given);
  set_ = names(links.dst) && given != links.src.name ? &links.dst : &links.src;
  first_ = set_ == &links.dst ? links.first_dst : 0;
  const std::string column = given.substr(std::min(set_->name.size() + 1, given.size()));
  const auto suits = [&](const Field& field) {
    return field.encoding == ColumnEncoding::kVector && (column.empty() || field.name == column);
  };
  const auto field = std::ranges::find_if(set_->fields, suits);
  if (field == set_->fields.end()) {
    Fail(ErrorKind::kUsage,
         "--given is {}, but {} has no such column of vectors; give its table `vectors`, or a "
         "column of lists of numbers",
         Quote(given), set_->name);
  }
  if (std::ranges::count_if(set_->fields, suits) > 1) {
    Fail(ErrorKind::kUsage, "{0} has several columns of vectors; name one, as in --given {0}.{1}",
         set_->name, field->name);
  }
  if (field->width != dim_) {
    Fail(ErrorKind::kUsage, "the vectors of {0} have {1} values, not {2}; pass --dim {1}",
         set_->name, field->width, dim_);
  }
  first_cell_ = CellsOf({set_->fields.begin(), field});
}

void GivenVectors::Visit(BufferManager& memory, const Visitor& visit) const {
  const auto row = memory.AllocateArray<float>(CellsOf(set_->fields), "given vectors");
  const std::span<const float> vector = row.span().subspan(first_cell_, dim_);
  LatestRows rows(memory, *set_);
  for (NodeId node = 0; node < set_->count; ++node) {
    rows.Read(node, std::as_writable_bytes(row.span()));
    const bool whole = std::ranges::all_of(vector, [](float one) { return std::isfinite(one); });
    visit(first_ + node, whole ? vector : std::span<const float>());
  }
}

Range FrozenNodes(const Resources& resources, const Graph& view, const TrainOptions& options) {
  const std::string& type = options.link.freeze;
  if (type.empty()) return {};
  const LinkView& links = *view.link_view();
  if (type != links.src.name && type != links.dst.name) FailNoEnd(links, "--freeze", type);
  const NodeId first = type == links.src.name ? 0 : links.first_dst;
  if (!options.link.given.empty()) {
    if (const Range given = GivenVectors(view, options).nodes(); given.begin == first) return given;
  }
  const Path& parent = options.init_from;
  if (!parent.empty() && !IsEmbedRun(resources.fs, parent)) {
    for (const LearnedIds& end : ReadRunConfig(resources.fs, parent).link_ends) {
      if (end.type == type) return {first, first + end.count};
    }
  }
  Fail(ErrorKind::kUsage,
       "--freeze {0} would keep random vectors; pass --given {0}, or --init-from a run of the task",
       type);
}

}  // namespace sluice
