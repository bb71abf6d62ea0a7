// Builds a job's graph. Nothing here talks to a daemon; mistakes are reported when it is sent.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "blasd/graph_spec.h"

namespace blasd {

class Graph;

// One number for each item of a batch, kept on the device. Valid for as long as its graph.
class Value {
 public:
  Graph& graph() const { return *graph_; }
  uint32_t node() const { return node_; }

 private:
  friend class Graph;
  Value(Graph* graph, uint32_t node) : graph_(graph), node_(node) {}

  Graph* graph_;
  uint32_t node_;
};

// NOLINTBEGIN(google-explicit-constructor): these exist to convert.

// An alpha or an operand of arithmetic.
struct Term {
  Term(double real) : term(Constant{.value = real}) {}
  Term(std::complex<double> complex) : term(Constant{.value = complex}) {}
  Term(Constant constant) : term(std::move(constant)) {}
  Term(Value value) : term(value) {}

  std::variant<Constant, Value> term;
};

// What a node reads or writes.
struct Vectors {
  Vectors(Piece piece) : vectors(Batch{piece}) {}
  Vectors(Batch batch) : vectors(std::move(batch)) {}
  Vectors(Value value) : vectors(value) {}  // As one vector. Only reductions take it.

  std::variant<Batch, Value> vectors;
};

// NOLINTEND(google-explicit-constructor)

// The per-item figures of Graph::Check.
struct Census {
  Value nan;
  Value inf;
  Value zero;
  Value subnormal;
  Value first_nonfinite;  // 0-based; -1 when there is none.
};

// Nodes run as if in the order that they were added. Not thread-safe, and it cannot move, since
// its values point to it.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  void Scal(Vectors x, Term alpha);
  void Axpy(Term alpha, Vectors x, Vectors y);
  void Copy(Vectors x, Vectors y);

  Value Nrm2(Vectors x);
  Value Asum(Vectors x);
  Value Iamax(Vectors x);  // 1-based.
  Value Iamin(Vectors x);  // 1-based.
  Value Amax(Vectors x);
  Value Amin(Vectors x);
  Value Dot(Vectors x, Vectors y);
  Value Dotc(Vectors x, Vectors y);
  Census Check(const Vectors& x);

  // The elements of one vector, as a value.
  Value Load(Piece vector);

  // Arithmetic. The operators below cover the rest.
  Value Min(Term a, Term b);
  Value Max(Term a, Term b);
  Value Sqrt(Term a);
  Value Abs(Term a);
  Value IsFinite(Term a);
  Value Equal(Term a, Term b);
  Value NotEqual(Term a, Term b);
  Value Where(Term condition, Term then, Term otherwise);
  Value Apply(Op op, std::vector<Term> operands);

  // Returns `value` in the reply, by default in BLAS's result type.
  void Output(std::string name, Value value, std::optional<DType> type = std::nullopt);
  // Stores `value` in a buffer, in that buffer's type.
  void Store(std::string name, Value value, Destination destination);

  // A value from another graph is sent as a reference to no node, which the daemon refuses.
  const GraphSpec& spec() const { return spec_; }

 private:
  Value Add(NodeSpec node);
  Value Add(Op op, std::optional<Term> alpha, Vectors x, std::optional<Vectors> y = std::nullopt);
  void Place(Vectors vectors, Batch& batch, std::vector<Operand>& operands) const;
  Operand Refer(Term term) const;
  NodeRef Refer(Value value) const;

  GraphSpec spec_;
};

// At least one side is a Value.
Value operator+(Term a, Term b);
Value operator-(Term a, Term b);
Value operator*(Term a, Term b);
Value operator/(Term a, Term b);
Value operator<(Term a, Term b);
Value operator<=(Term a, Term b);
Value operator>(Term a, Term b);
Value operator>=(Term a, Term b);
Value operator-(Value a);

}  // namespace blasd
