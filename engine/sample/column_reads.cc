#include "engine/sample/column_reads.h"

#include "storage/base/fail.h"

namespace sluice {

void FailOutOfRange(const Column& column) {
  if (column.readable()) FailOutOfRange(column.file());
  Fail(ErrorKind::kDamaged, "the data set is damaged: a column lacks its rows; import it again");
}

}  // namespace sluice
