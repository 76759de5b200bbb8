// Every portable kernel. One that is listed here runs on every device.
#pragma once

#include <variant>

#include "engine/kernels/portable/activate.h"
#include "engine/kernels/portable/adam.h"
#include "engine/kernels/portable/attend.h"
#include "engine/kernels/portable/draw_past.h"
#include "engine/kernels/portable/encode.h"
#include "engine/kernels/portable/gather.h"
#include "engine/kernels/portable/link.h"
#include "engine/kernels/portable/make_block.h"
#include "engine/kernels/portable/node_loss.h"
#include "engine/kernels/portable/number_sources.h"
#include "engine/kernels/portable/operand.h"
#include "engine/kernels/portable/rank.h"
#include "engine/kernels/portable/read_cells.h"
#include "engine/kernels/portable/relate.h"
#include "engine/kernels/portable/rows.h"
#include "engine/kernels/portable/running_mean.h"
#include "engine/kernels/portable/shelf.h"
#include "engine/kernels/portable/sparse_product.h"
#include "engine/kernels/portable/table_rows.h"
#include "engine/kernels/portable/whole_lists.h"

namespace sluice::portable {

using Kernel = std::variant<
    Convert, SumRows, SumTerms, Activate, ActivateBackward, Gather, GatherBackward, Pull, Attend,
    AttendBackwardEdges, AttendBackwardSources, FoldAttention, FoldAttentionBackward, LinkQueries,
    LinkKeys, LinkLoss, LinkBackward, CrossEntropy, BinaryCrossEntropy, SquaredError, AbsoluteError,
    Adam, SparseProduct, SparseProductBackward, SparseWeightsBackward, SparseSoftmax,
    SparseSoftmaxBackward, EncodeNumbers, EncodeCodes, EncodeNodes, EncodeAges, GatherGated,
    GatherGatedBackward, GatesBackward, GatherMixed, GatherMixedBackward, MixturesBackward,
    PackOperand, MoveMean, SquareRows, EachItem<ScorePairs>, EachItem<HidePairs>, CountRivals,
    KeepBest, ListNeighbours, TakeTableRows, StepTableRows, CombineFloats, ShelveRows,
    EachItem<NamePlaces>, EachItem<CloseLists>,
    // Over the lists of many batches:
    EachItem<SumRuns>, EachItem<ScanRuns>, EachItem<SortRuns>, EachItem<MergeRuns>,
    EachItem<LookUp<uint32_t>>, EachItem<LookUp<uint64_t>>, EachItem<CountDraws>,
    EachItem<DrawPositions>, EachItem<CountEdges>, EachItem<MakeKeys>, EachItem<ApplySourceNorms>,
    EachItem<MarkSources>, EachItem<ListBySource>, EachItem<FindOwnRows>, EachItem<KeyByRelation>,
    EachItem<ListRelations>,
    // Over those of typed batches:
    EachItem<StartPasts>, EachItem<FindSparseLists>, EachItem<DropEmptyKeys>, EachItem<CutAtTimes>,
    EachItem<FinishPasts>, EachItem<SizeDraws>, EachItem<ListDestinations>, EachItem<DrawFromPasts>,
    EachItem<ReadSources>, EachItem<AppendUses>, EachItem<FindVersions>, EachItem<MarkRows>,
    EachItem<ListRows>, EachItem<FindRows>, EachItem<CopyCells>, EachItem<ReadNodeAges>,
    EachItem<ReadEdgeAges>>;

}  // namespace sluice::portable
