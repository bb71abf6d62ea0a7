#include "server/engine/buffer_store.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_join.h"
#include "blasd/error.h"
#include "blasd/limits.h"
#include "blasd/text.h"
#include "server/engine/handle.h"

namespace blasd::engine {
namespace {

absl::Status UnknownBuffer(BufferId id) {
  return Fail(
      Error::kInvalidPointer, "buffer ", id,
      " does not exist; it may have been freed, removed or replaced, or its lease may have ended");
}

absl::Status UnknownName(const std::string& name) {
  return Fail(Error::kInvalidPointer, "no buffer is named \"",
              Printable(Shorten(name, kMaxNameBytes)), "\"");
}

absl::Status CheckName(const std::string& name) {
  if (std::ssize(name) > kMaxNameBytes) {
    return Fail(Error::kInvalidSize, "name has ", name.size(), " bytes, past the limit of ",
                kMaxNameBytes);
  }
  if (!name.empty() && Printable(name) == name) return absl::OkStatus();
  return Fail(Error::kInvalidValue, "name is \"", Printable(name),
              "\"; it must not be empty, or hold a control character");
}

absl::Status CheckShape(const std::vector<int64_t>& shape, int64_t length) {
  if (std::ssize(shape) > kMaxDimensions) {
    return Fail(Error::kInvalidSize, "shape has ", shape.size(), " extents, past the limit of ",
                kMaxDimensions);
  }
  // As in NumPy, the extents that are not zero must have a product that fits.
  int64_t product = 1;
  const bool fits = std::ranges::all_of(shape, [&](int64_t extent) {
    return extent == 0 || (extent > 0 && !__builtin_mul_overflow(product, extent, &product));
  });
  if (fits && length == (std::ranges::count(shape, 0) > 0 ? 0 : product)) return absl::OkStatus();
  return Fail(Error::kInvalidValue, "shape is [", absl::StrJoin(shape, ", "),
              "], but the buffer has ", length, " elements");
}

}  // namespace

absl::Status ReadOnly(BufferId id) {
  return Fail(Error::kInvalidValue, "buffer ", id, " holds a job's output, and can only be read");
}

DeviceBuffer::DeviceBuffer(BufferShape shape, Block block, Content content)
    : shape(shape),
      block(std::move(block)),
      read_only(content == Content::kOutput),
      coverage(content == Content::kAwaited ? shape.length : 0) {}

absl::StatusOr<Block> BufferStore::Allocate(int64_t bytes) {
  absl::StatusOr<Block> block = pool_.Allocate(bytes, quotas_.device_memory);
  BLASD_RETURN_IF_ERROR(scheduler_.Observe(block.status()));
  return block;
}

absl::StatusOr<Block> BufferStore::Place(std::span<const std::byte> bytes) {
  BLASD_ASSIGN_OR_RETURN(Block block, Allocate(std::ssize(bytes)));
  BLASD_RETURN_IF_ERROR(scheduler_.Observe(backend_.Write(block.get(), bytes)));
  return block;
}

absl::StatusOr<std::shared_ptr<DeviceBuffer>> BufferStore::Create(BufferShape shape,
                                                                  Content content) {
  const int64_t max_length = std::numeric_limits<int64_t>::max() / SizeOf(shape.type);
  if (shape.length < 0 || shape.length > max_length) {
    return Fail(Error::kInvalidSize, "length is ", shape.length, "; it must be from 0 to ",
                max_length);
  }
  const int64_t bytes = shape.length * SizeOf(shape.type);
  BLASD_ASSIGN_OR_RETURN(Block block, Allocate(bytes));
  if (content != Content::kAwaited && bytes > 0) {
    BLASD_RETURN_IF_ERROR(scheduler_.Observe(backend_.Clear(block.get(), bytes)));
  }
  return std::make_shared<DeviceBuffer>(shape, std::move(block), content);
}

absl::StatusOr<BufferId> BufferStore::Publish(std::shared_ptr<DeviceBuffer> buffer) {
  BLASD_ASSIGN_OR_RETURN(Charge place, quotas_.buffers.Take());
  const BufferId id = NewHandle();
  const absl::MutexLock lock(&mutex_);
  buffers_[id] = {.buffer = std::move(buffer), .place = std::move(place)};
  return id;
}

void BufferStore::Withdraw(BufferId id) {
  const absl::MutexLock lock(&mutex_);
  WithdrawLocked(id);
}

absl::StatusOr<std::shared_ptr<DeviceBuffer>> BufferStore::Find(BufferId id) const {
  BLASD_ASSIGN_OR_RETURN(std::shared_ptr<DeviceBuffer> buffer, FindAny(id));
  if (!buffer->coverage.complete()) {
    return Fail(Error::kInvalidPointer, "buffer ", id,
                " is unfinished: ", buffer->coverage.missing(), " of its ", buffer->shape.length,
                " elements have not been uploaded");
  }
  return buffer;
}

absl::StatusOr<std::shared_ptr<DeviceBuffer>> BufferStore::FindWritable(BufferId id) const {
  BLASD_ASSIGN_OR_RETURN(std::shared_ptr<DeviceBuffer> buffer, FindAny(id));
  if (buffer->read_only) return ReadOnly(id);
  return buffer;
}

absl::Status BufferStore::Name(BufferId id, const std::string& name,
                               std::optional<std::vector<int64_t>> shape) {
  BLASD_RETURN_IF_ERROR(CheckName(name));
  BLASD_ASSIGN_OR_RETURN(const std::shared_ptr<DeviceBuffer> buffer, Find(id));
  if (buffer->read_only) return ReadOnly(id);
  const auto [type, length] = buffer->shape;
  if (!shape) shape = {length};
  BLASD_RETURN_IF_ERROR(CheckShape(*shape, length));
  const size_t bytes = sizeof(Named) + 2 * name.size() + shape->size() * sizeof(int64_t);
  BLASD_ASSIGN_OR_RETURN(Charge host_memory, quotas_.host_memory.Take(static_cast<int64_t>(bytes)));

  const absl::MutexLock lock(&mutex_);
  const auto [named, is_new] = names_.try_emplace(name);
  if (!is_new) WithdrawLocked(named->second.description.id);
  named->second = {.description = {name, id, type, length, *std::move(shape)},
                   .host_memory = std::move(host_memory)};
  buffer->access.set_lasting(true);
  return absl::OkStatus();
}

absl::StatusOr<NamedBuffer> BufferStore::Open(const std::string& name) const {
  const absl::ReaderMutexLock lock(&mutex_);
  const auto named = names_.find(name);
  if (named == names_.end()) return UnknownName(name);
  return named->second.description;
}

std::vector<NamedBuffer> BufferStore::ListAfter(const std::string& name, size_t count) const {
  const absl::ReaderMutexLock lock(&mutex_);
  std::vector<NamedBuffer> page;
  for (auto named = names_.upper_bound(name); named != names_.end() && page.size() < count;
       ++named) {
    page.push_back(named->second.description);
  }
  return page;
}

absl::Status BufferStore::Remove(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  const auto named = names_.find(name);
  if (named == names_.end()) return UnknownName(name);
  WithdrawLocked(named->second.description.id);
  names_.erase(named);
  return absl::OkStatus();
}

int64_t BufferStore::names() const {
  const absl::ReaderMutexLock lock(&mutex_);
  return std::ssize(names_);
}

void BufferStore::Remember(const void* key, std::shared_ptr<const Operands> operands) {
  const absl::MutexLock lock(&mutex_);
  for (const BufferId id : operands->ids) {
    const auto published = buffers_.find(id);
    if (published == buffers_.end()) return;
    published->second.remembered = true;
  }
  remembered_[key] = std::move(operands);
}

std::shared_ptr<const Operands> BufferStore::Recall(const void* key) const {
  const absl::ReaderMutexLock lock(&mutex_);
  const auto found = remembered_.find(key);
  return found != remembered_.end() ? found->second : nullptr;
}

void BufferStore::Forget(const void* key) {
  const absl::MutexLock lock(&mutex_);
  remembered_.erase(key);
}

absl::StatusOr<std::shared_ptr<DeviceBuffer>> BufferStore::FindAny(BufferId id) const {
  const absl::ReaderMutexLock lock(&mutex_);
  const auto published = buffers_.find(id);
  if (published == buffers_.end()) return UnknownBuffer(id);
  return published->second.buffer;
}

void BufferStore::WithdrawLocked(BufferId id) {
  const auto withdrawn = buffers_.extract(id);
  withdrawn.mapped().buffer->access.set_lasting(false);
  // Finding just those that hold it would cost more than looking the others up again.
  if (withdrawn.mapped().remembered) remembered_.clear();
}

}  // namespace blasd::engine
