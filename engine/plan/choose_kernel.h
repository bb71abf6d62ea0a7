// Which kernel runs a pass.
#pragma once

#include "engine/graph/graph.h"
#include "engine/plan/fuse.h"
#include "engine/plan/geometry.h"
#include "engine/plan/steps.h"
#include "engine/plan/task.h"

namespace blasd::engine {

// Whether each reduction's result is a single word, and no partial is stored.
bool HasOneWordResults(const StepList& steps);

// As LaunchParams::normalizes.
bool Normalizes(const StepList& steps, const ValidBatch& pieces);

// `pieces` are the pass's first operand, and an item needs `words`.
PassShape ChooseKernel(const TaskList& list, const Pass& pass, const ValidBatch& pieces, int words,
                       const StepList& steps);

}  // namespace blasd::engine
