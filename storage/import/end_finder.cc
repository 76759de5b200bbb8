#include "storage/import/end_finder.h"

#include "storage/base/fail.h"
#include "storage/input/cell.h"
#include "storage/output/text_results.h"

namespace sluice {
namespace {

constexpr char kSourceTag = 's';
constexpr char kDestinationTag = 'd';

}  // namespace

std::string EndFinder::Tagged(Side end, std::string_view id) {
  return (end == Side::kSrc ? kSourceTag : kDestinationTag) + std::string(id);
}

NodeId EndFinder::Find(std::string_view tagged) {
  const bool is_source = tagged.front() == kSourceTag;
  IdFinder& finder = is_source ? sources_ : destinations_;
  const std::string_view id = tagged.substr(1);
  NodeId node = finder.Find(id);
  if (node == kNoNode && WithoutFormulaGuard(id) != id) node = finder.Find(WithoutFormulaGuard(id));
  return node == kNoNode || is_source ? node : view_.first_dst + node;
}

std::string EndFinder::NotAmong(std::string_view tagged) const {
  return fmt::format("{} is not among the \"{}\"", Quote(tagged.substr(1)),
                     (tagged.front() == kSourceTag ? view_.src : view_.dst).name);
}

}  // namespace sluice
