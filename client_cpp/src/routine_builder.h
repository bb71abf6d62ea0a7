// The steps that reductions and scalings share.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/graph.h"
#include "blasd/routine.h"
#include "client_cpp/src/arrangement.h"

namespace blasd {

using Arrangements = std::vector<Arrangement>;

// The rows of all their x, or of all their y.
absl::StatusOr<Batch> RowsOf(const Arrangements& arranged, Array Arrangement::*side);

// Whether each array has the same elements as one before it.
std::vector<bool> FindRepeats(const std::vector<Array>& arrays);

// A number for each vector.
struct Reduced {
  Value value;
  Layout layout;  // Which item belongs to which vector. It has the shape of a result.
};

class RoutineBuilder {
 public:
  // It keeps both by reference.
  RoutineBuilder(const Operands& operands, const RoutineOptions& options);

  AxisSet reduced() const { return operands_.axes.value_or(kAllAxes); }
  // That of a result: the list's length, or else the array's shape with 1 for each reduced axis.
  Shape VectorsShape() const;
  DType WidestType() const;

  // Nodes are added to the current job. What one job stores, only a later one can read.
  Graph& graph();
  void SetJob(size_t job) { job_ = job; }

  Array NewArray(DType type, Layout packed);
  absl::Status Copy(const Array& x, const Array& y);
  // Adds a copy of x in which the reduced axes merge, and so do the others.
  absl::StatusOr<Array> Gather(const Array& x);

  // A node's value for each row. With `partials_of`, the rows hold partials.
  absl::StatusOr<Value> ReduceRows(Op op, const Arrangements& arranged,
                                   std::optional<DType> partials_of = std::nullopt);
  // Merges those into one for each vector, which may take further jobs.
  absl::StatusOr<Reduced> MergeRows(Op op, Value rows, Arrangements arranged, DType type);
  // Stores the value's partials, and goes on to the next job.
  Array StorePartials(Value value, Layout packed);

  void AddResult(const Reduced& result, DType type, int64_t first_position = 0);
  Routine Finish() &&;

 private:
  Layout LayoutOfRows(const Arrangement& arranged) const;

  const Operands& operands_;
  const RoutineOptions& options_;
  std::deque<Graph> graphs_;
  size_t job_ = 0;
  int64_t gathered_bytes_ = 0;
  Routine routine_;
};

}  // namespace blasd
