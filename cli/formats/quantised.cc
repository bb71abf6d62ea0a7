#include "cli/formats/quantised.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

namespace blasd::formats {
namespace {

struct BlockLayout {
  uint32_t ggml_type;
  std::string_view name;
  int elements;
  int bytes;
  // The floating fields, which lie side by side.
  int offset;
  int fields;
  std::string_view field_type = "f16";
  bool in_nibbles = false;  // The one field is spread over the top four bits of four 16-bit words.
};

// From the structs of ggml-common.h.
constexpr BlockLayout kBlockLayouts[] = {
    {2, "q4_0", 32, 18, 0, 1},
    {3, "q4_1", 32, 20, 0, 2},
    {6, "q5_0", 32, 22, 0, 1},
    {7, "q5_1", 32, 24, 0, 2},
    {8, "q8_0", 32, 34, 0, 1},
    {9, "q8_1", 32, 36, 0, 2},
    {10, "q2_k", 256, 84, 80, 2},
    {11, "q3_k", 256, 110, 108, 1},
    {12, "q4_k", 256, 144, 0, 2},
    {13, "q5_k", 256, 176, 0, 2},
    {14, "q6_k", 256, 210, 208, 1},
    {15, "q8_k", 256, 292, 0, 1, "f32"},
    {16, "iq2_xxs", 256, 66, 0, 1},
    {17, "iq2_xs", 256, 74, 0, 1},
    {18, "iq3_xxs", 256, 98, 0, 1},
    {19, "iq1_s", 256, 50, 0, 1},
    {20, "iq4_nl", 32, 18, 0, 1},
    {21, "iq3_s", 256, 110, 0, 1},
    {22, "iq2_s", 256, 82, 0, 1},
    {23, "iq4_xs", 256, 136, 0, 1},
    {29, "iq1_m", 256, 56, 48, 1, "f16", true},
    {34, "tq1_0", 256, 54, 52, 1},
    {35, "tq2_0", 256, 66, 64, 1},
    {39, "mxfp4", 32, 17, 0, 1, "f8_e8m0"},
    {40, "nvfp4", 64, 36, 0, 4, "f8_e4m3"},
    {41, "q1_0", 128, 18, 0, 1},
};

constexpr int kNibbleWords = 4;

const BlockLayout& LayoutOf(const ElementType& type) {
  return *std::ranges::find(kBlockLayouts, type.name, &BlockLayout::name);
}

class SwappedScales final : public Store {
 public:
  SwappedScales(StorePtr blocks, const BlockLayout& layout)
      : Store(blocks->size()), blocks_(std::move(blocks)), layout_(layout) {}

 private:
  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    BLASD_RETURN_IF_ERROR(blocks_->Read(offset, bytes));
    const size_t size = ElementTypeNamed(layout_.field_type).size;
    const size_t words = layout_.in_nibbles ? kNibbleWords : layout_.fields;
    for (size_t start = layout_.offset; start < bytes.size(); start += layout_.bytes) {
      for (size_t i = 0; i < words; ++i)
        std::ranges::reverse(bytes.subspan(start + i * size, size));
    }
    return absl::OkStatus();
  }

  StorePtr blocks_;
  const BlockLayout& layout_;
};

class Scales final : public Store {
 public:
  Scales(StorePtr blocks, const BlockLayout& layout, int64_t field_size)
      : Store(blocks->size() / layout.bytes * layout.fields * field_size),
        blocks_(std::move(blocks)),
        layout_(layout),
        step_(layout.fields * field_size) {}

 private:
  // The blocks that are read at once stay in a core's cache.
  static constexpr int64_t kStagingBytes = int64_t{128} << 10;

  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    while (!bytes.empty()) {
      const int64_t skipped = offset % step_;
      const int64_t count = std::min((skipped + std::ssize(bytes) + step_ - 1) / step_,
                                     kStagingBytes / layout_.bytes);
      staging_.resize(count * layout_.bytes);
      BLASD_RETURN_IF_ERROR(blocks_->Read(offset / step_ * layout_.bytes, staging_));
      if (layout_.in_nibbles) JoinNibbles(count);
      step_ == 1 ? Pack<1>(count) : step_ == 2 ? Pack<2>(count) : Pack<4>(count);
      const int64_t length = std::min(count * step_ - skipped, std::ssize(bytes));
      std::memcpy(bytes.data(), &staging_[skipped], length);
      offset += length;
      bytes = bytes.subspan(length);
    }
    return absl::OkStatus();
  }

  // Leaves each block's field in place of its first word.
  void JoinNibbles(int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      std::byte* words = &staging_[i * layout_.bytes + layout_.offset];
      words[0] = words[1] >> 4 | (words[3] & std::byte{0xF0});
      words[1] = words[5] >> 4 | (words[7] & std::byte{0xF0});
    }
  }

  // Moves the fields to the front of the staged blocks.
  template <int64_t kStep>
  void Pack(int64_t count) {
    std::byte* to = staging_.data();
    const std::byte* from = to + layout_.offset;
    const int64_t block_bytes = layout_.bytes;
    for (int64_t i = 0; i < count; ++i) std::memmove(to + i * kStep, from + i * block_bytes, kStep);
  }

  StorePtr blocks_;
  const BlockLayout& layout_;
  int64_t step_;  // The bytes of one block's fields: 1, 2 or 4.
  std::vector<std::byte> staging_;
};

}  // namespace

std::optional<ElementType> QuantisedType(uint32_t ggml_type) {
  const auto* layout = std::ranges::find(kBlockLayouts, ggml_type, &BlockLayout::ggml_type);
  if (layout == std::end(kBlockLayouts)) return std::nullopt;
  return ElementType{.name = std::string(layout->name),
                     .kind = ElementType::Kind::kQuantised,
                     .size = layout->bytes,
                     .block = layout->elements};
}

void ReadScalesAsBigEndian(Tensor& tensor) {
  tensor.open = [open = std::move(tensor.open), &layout = LayoutOf(tensor.type)] {
    return std::make_shared<SwappedScales>(open(), layout);
  };
}

Tensor ScalesOf(const Tensor& tensor) {
  const BlockLayout& layout = LayoutOf(tensor.type);
  Tensor scales{.name = tensor.name,
                .type = ElementTypeNamed(layout.field_type),
                .shape = {tensor.bytes / layout.bytes, layout.fields}};
  scales.bytes = scales.length() * scales.type.size;
  scales.open = [open = tensor.open, &layout, size = scales.type.size] {
    return std::make_shared<Scales>(open(), layout, size);
  };
  return scales;
}

}  // namespace blasd::formats
