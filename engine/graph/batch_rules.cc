#include "engine/graph/batch_rules.h"

#include <algorithm>
#include <utility>

#include "blasd/error.h"
#include "engine/graph/collision.h"
#include "engine/graph/piece.h"

namespace blasd::engine {
namespace {

absl::Status TooCostly() {
  return Fail(Error::kInvalidValue,
              "its pieces interleave with unrelated steps, and it would take too long to prove "
              "that they share no element; give them nodes or jobs of their own");
}

absl::Status RefuseRepeats(const ValidBatch& written, int64_t& budget) {
  switch (FindCollision(written, {}, budget)) {
    case Collision::kNone:
      return absl::OkStatus();
    case Collision::kTooCostly:
      return TooCostly();
    case Collision::kFound:
      break;
  }
  if (written.size() > 1) {
    return Fail(Error::kInvalidValue,
                "an element would be written twice; written pieces must not overlap");
  }
  const ValidPiece& piece = written.front();
  if (piece.inc == 0) {
    return FailAt(Error::kInvalidValue, "inc", " is 0, which would write one element ", piece.n,
                  " times; it must not be 0");
  }
  return FailAt(Error::kInvalidValue, "stride", " is ", piece.stride, ", so items with n ", piece.n,
                " and inc ", piece.inc,
                " overlap and an element would be written twice; written items must be apart or "
                "interleave");
}

absl::Status RefuseShared(const ValidBatch& written, const ValidBatch& others, int64_t& budget,
                          const char* cause) {
  const Collision collision = FindCollision(written, others, budget);
  if (collision == Collision::kTooCostly) return TooCostly();
  return collision == Collision::kFound ? Fail(Error::kInvalidValue, cause) : absl::OkStatus();
}

}  // namespace

int64_t CountItems(const ValidBatch& pieces) {
  int64_t items = 0;
  for (const ValidPiece& piece : pieces) items += piece.continues ? 0 : piece.count;
  return items;
}

absl::Status PairUp(ValidBatch& x, ValidBatch& y) {
  const int64_t items = CountItems(x);
  if (items != CountItems(y)) {
    return Fail(Error::kInvalidValue, "x has ", items, " items and y has ", CountItems(y),
                "; they must have as many (stride 0 repeats one vector)");
  }
  ValidBatch split_x;
  ValidBatch split_y;
  auto a = x.begin();
  auto b = y.begin();
  for (int64_t item = 0, used_a = 0, used_b = 0; item < items;) {
    if (a->n != b->n || a->type != b->type) {
      return Fail(Error::kInvalidValue, "item ", item, " is ", a->n, " of ", Name(a->type),
                  " in x and ", b->n, " of ", Name(b->type),
                  " in y; paired items must have the same length and type");
    }
    const int64_t count = std::min(a->count - used_a, b->count - used_b);
    split_x.push_back(Slice(*a, used_a, count));
    split_y.push_back(Slice(*b, used_b, count));
    item += count;
    used_a = (used_a + count) % a->count;
    used_b = (used_b + count) % b->count;
    if (used_a == 0) ++a;
    if (used_b == 0) ++b;
  }
  x = std::move(split_x);
  y = std::move(split_y);
  return absl::OkStatus();
}

absl::Status CheckWrite(const ValidBatch& written, const ValidBatch* source, int64_t& budget) {
  BLASD_RETURN_IF_ERROR(RefuseRepeats(written, budget));
  if (source == nullptr) return absl::OkStatus();
  ValidBatch others;
  for (size_t i = 0; i < written.size(); ++i) {
    if ((*source)[i] != written[i]) others.push_back((*source)[i]);
  }
  return RefuseShared(written, others, budget,
                      "it overlaps x in part; x and y must be the same elements or share none");
}

absl::Status CheckApart(const ValidBatch& y, const ValidBatch& x, int64_t& budget) {
  BLASD_RETURN_IF_ERROR(RefuseRepeats(y, budget));
  return RefuseShared(y, x, budget, "it overlaps x; both are written, and must share no element");
}

}  // namespace blasd::engine
