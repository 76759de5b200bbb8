#include "storage/output/npy_results.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "storage/format/publish.h"
#include "storage/format/sealed_json.h"
#include "storage/input/cell.h"
#include "storage/input/npy_header.h"
#include "storage/io/paths.h"

namespace sluice {
namespace {

// An int64, or text of a fixed number of UTF-32 characters.
class Field {
 public:
  Field(bool integer, size_t characters) : characters_(integer ? 0 : characters) {}

  std::string descr() const {
    return characters_ == 0 ? "'<i8'" : fmt::format("'<U{}'", characters_);
  }
  size_t bytes() const {
    return characters_ == 0 ? sizeof(int64_t) : characters_ * sizeof(char32_t);
  }

  std::byte* Write(std::string_view text, std::byte* out) const {
    if (characters_ == 0) {
      const int64_t value = IntegerOf(text).value_or(0);
      std::memcpy(out, &value, sizeof value);
      return out + sizeof value;
    }
    std::memset(out, 0, bytes());
    for (size_t at = 0, next = 0; at < text.size(); next += sizeof(char32_t)) {
      const auto lead = static_cast<uint8_t>(text[at++]);
      char32_t code = lead & (0x7F >> std::countl_one(lead));
      while (at < text.size() && (text[at] & 0xC0) == 0x80)
        code = (code << 6) | (text[at++] & 0x3F);
      std::memcpy(out + next, &code, sizeof code);
    }
    return out + bytes();
  }

 private:
  size_t characters_;
};

// The field of a structured array that follows the id, with the comma before it.
std::string TimeField(const std::optional<ResultTimes>& times) {
  if (!times) return "";
  if (times->unit == 0) return ", ('time', '<M8[us]')";
  return times->whole ? ", ('time', '<i8')" : ", ('time', '<f8')";
}

std::byte* WriteTimeField(const ResultTimes& times, Time time, std::byte* out) {
  if (times.unit != 0)
    time = times.whole ? time / times.unit : std::bit_cast<Time>(times.NumberOf(time));
  std::memcpy(out, &time, sizeof time);
  return out + sizeof time;
}

size_t LongestLabel(const ResultSpec& spec) {
  size_t longest = 1;
  for (const std::string& label : spec.labels) longest = std::max(longest, label.size());
  return longest;
}

class NpyResults final : public ResultFile {
 public:
  NpyResults(const Resources& resources, const ResultSpec& spec)
      : fs_(resources.fs),
        spec_(spec),
        id_(spec.integer_ids, spec.longest_id),
        label_(!IntegerLabels(spec).empty(), LongestLabel(spec)),
        buffer_(resources.memory.Allocate(kNpyResultsBytes, "the output")),
        file_(fs_, FollowLinks(spec.path)) {
    std::string fields = fmt::format("[('{}', {})", spec.id_column(), id_.descr());
    if (spec.labelled_pairs) fields += fmt::format(", ('dst', {})", id_.descr());
    fields += TimeField(spec.times);
    if (!spec.vectors()) {
      if (spec.has_class())
        fields += fmt::format(", ('{}', {})", spec.class_column(), label_.descr());
      if (spec.pairs) fields += fmt::format(", ('dst', {})", id_.descr());
      if (!spec.assignment) fields += ", ('score', '<f4')";
      // A JSON string in ASCII is also a Python literal, which is what the header holds.
      if (!spec.second_score.empty())
        fields += fmt::format(", ({}, '<f4')",
                              Json(spec.second_score).dump(-1, ' ', /*ensure_ascii=*/true));
      file_.Append(BytesOf(FormatNpyHeader(fields + "]", {spec.rows})));
      return;
    }
    file_.Append(BytesOf(FormatNpyHeader("'<f4'", {spec.rows, spec.dim})));
    if (spec.ids_are_rows) return;
    ids_file_.emplace(fs_, FollowLinks(IdsPathOf(spec.path)));
    ids_file_->Append(BytesOf(FormatNpyHeader(
        spec.times || spec.labelled_pairs ? fields + "]" : id_.descr(), {spec.rows})));
  }

  void Write(const ResultRows& rows) override {
    if (spec_.vectors()) {
      file_.Append(std::as_bytes(std::span(rows.values, rows.ids.size() * spec_.dim)));
      if (!ids_file_) return;
    }
    StagedFile& file = ids_file_ ? *ids_file_ : file_;
    const size_t scores = spec_.vectors() ? 0 : spec_.values_per_row();
    const size_t group = buffer_.size() / ((2 * id_.bytes()) + sizeof(Time) + label_.bytes() +
                                           (scores * sizeof(float)));
    for (size_t first = 0; first < rows.ids.size(); first += group) {
      std::byte* end = buffer_.data();
      for (size_t row = first; row < std::min(first + group, rows.ids.size()); ++row) {
        end = id_.Write(rows.ids[row], end);
        if (spec_.labelled_pairs) end = id_.Write(rows.second_ids[row], end);
        if (spec_.times) end = WriteTimeField(*spec_.times, rows.times[row], end);
        if (spec_.vectors()) continue;
        if (spec_.has_class()) end = label_.Write(spec_.labels[rows.classes[row]], end);
        if (spec_.pairs) end = id_.Write(rows.second_ids[row], end);
        if (spec_.assignment) continue;
        std::memcpy(end, &rows.values[row * scores], scores * sizeof(float));
        end += scores * sizeof(float);
      }
      file.Append({buffer_.data(), end});
    }
  }

  // An older matrix goes first and the new one comes last, so that none is beside another's ids.
  void Commit() override {
    if (ids_file_) {
      fs_.Remove(FollowLinks(spec_.path));
      ids_file_->Commit();
    } else if (spec_.vectors()) {
      fs_.Remove(FollowLinks(IdsPathOf(spec_.path)));
    }
    file_.Commit();
  }

 private:
  FileSystem& fs_;
  const ResultSpec& spec_;
  Field id_;
  Field label_;
  Buffer buffer_;
  StagedFile file_;
  std::optional<StagedFile> ids_file_;
};

}  // namespace

std::unique_ptr<ResultFile> CreateNpyResults(const Resources& resources, const ResultSpec& spec) {
  return std::make_unique<NpyResults>(resources, spec);
}

Path IdsPathOf(Path path) { return path.replace_extension(".ids.npy"); }

}  // namespace sluice
