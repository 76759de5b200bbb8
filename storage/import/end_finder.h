#pragma once

#include <string>
#include <string_view>

#include "storage/dataset/link_view.h"
#include "storage/ids/id_finder.h"
#include "storage/ids/sides.h"

namespace sluice {

// Finds the nodes of a link view. Ids of different types never meet, so each is tagged with its
// end.
class EndFinder {
 public:
  static uint64_t Footprint(const LinkView& view) {
    return IdFinder::Footprint(view.src) + IdFinder::Footprint(view.dst);
  }
  static std::string Tagged(Side end, std::string_view id);

  // `view` outlives the finder.
  EndFinder(BufferManager& memory, const LinkView& view)
      : view_(view), sources_(memory, view.src), destinations_(memory, view.dst) {}

  // The view's node, or kNoNode. The id may have the apostrophe that our CSV puts before a formula.
  NodeId Find(std::string_view tagged);
  // The start of an error: "ann" is not among the "users".
  std::string NotAmong(std::string_view tagged) const;

 private:
  const LinkView& view_;
  IdFinder sources_;
  IdFinder destinations_;
};

}  // namespace sluice
