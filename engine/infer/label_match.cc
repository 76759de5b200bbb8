#include "engine/infer/label_match.h"

#include <algorithm>
#include <limits>
#include <map>

#include "sluice/train.h"
#include "storage/base/fail.h"
#include "storage/input/cell.h"

namespace sluice {

LabelMatch::LabelMatch(const NamedLabels& model, const NamedLabels& stored, const Path& dataset) {
  if (stored.kind != model.kind) {
    Fail(ErrorKind::kInput,
         "{}: has labels of the kind \"{}\", and the model predicts \"{}\"; import it with labels "
         "like those of the run's data set",
         dataset.string(), Name(stored.kind), Name(model.kind));
  }
  // One real value needs no name to be told from the others.
  if (model.names == stored.names ||
      (model.kind == LabelKind::kReal && model.names.size() == 1 && stored.names.size() == 1)) {
    for (uint32_t i = 0; i < model.names.size(); ++i) outputs_.push_back(i);
    return;
  }
  std::map<std::string_view, uint32_t> unmatched;
  for (uint32_t i = 0; i < model.names.size(); ++i) unmatched.emplace(model.names[i], i);
  for (const std::string& name : stored.names) {
    const auto found = unmatched.extract(name);
    outputs_.push_back(found ? found.mapped() : kNoOutput);
    if (!found) unknown_.push_back(name);
  }
  const bool differs = !unknown_.empty() || !unmatched.empty();
  if (model.kind == LabelKind::kClass ? unknown_.size() == stored.names.size() : differs) {
    const bool extra = !unknown_.empty();
    Fail(ErrorKind::kInput,
         "{}: {} the label {}, which the model {}; import it with labels that are named as the "
         "run's were",
         dataset.string(), extra ? "has" : "lacks",
         Quote(extra ? std::string_view(unknown_.front()) : unmatched.begin()->first),
         extra ? "does not know" : "predicts");
  }
  for (const auto& [name, output] : unmatched) {
    outputs_.push_back(output);
    added_.emplace_back(name);
  }
}

void LabelMatch::Widen(BufferManager& memory, LabelSummary& summary) const {
  if (added_.empty()) return;
  auto widened = memory.AllocateArray<LabelSummary::Column>(columns(), "labels");
  std::fill(std::ranges::copy(summary.columns, widened.begin()).out, widened.end(),
            LabelSummary::Column{});
  auto index = static_cast<uint32_t>(summary.columns.size());
  summary.columns = std::move(widened);
  for (const std::string& name : added_) {
    if (summary.listed.size() < Breakdown::kMostLabels) summary.listed.push_back({index++, name});
  }
}

void LabelMatch::Reorder(const float* outputs, std::span<float> out) const {
  std::ranges::transform(outputs_, out.begin(), [&](uint32_t output) {
    return output == kNoOutput ? std::numeric_limits<float>::lowest() : outputs[output];
  });
}

}  // namespace sluice
