#include "parcels/arrow_frames.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/text.h"

namespace headrace {
namespace {

constexpr size_t kAlignment = 16;

struct NodeHeader {
  int64_t length;
  int64_t has_validity;
};

size_t Aligned(size_t bytes) { return (bytes + kAlignment - 1) & ~(kAlignment - 1); }
size_t BitmapBytes(int64_t bits) { return static_cast<size_t>(bits + 7) / 8; }

struct Layout {
  enum class Kind : uint8_t { kNull, kBits, kFixed, kBytes, kList, kNested };

  Kind kind;
  /// For kFixed the bytes of a value, and for kNested the children's values for each row.
  size_t width = 1;
};

/// The format in which a frame holds a column.
std::string_view InFrames(std::string_view format) {
  if (format == "U" || format == "vu") return "u";
  if (format == "Z" || format == "vz") return "z";
  return format == "+L" ? "+l" : format;
}

/// One value of a string view or binary view array.
struct View {
  int32_t size;
  /// A short value starts here.
  int32_t prefix;
  int32_t buffer;
  int32_t offset;
};
constexpr int32_t kInlineBytes = 12;

Error TooLarge() { return Failed("16,384 rows of one column hold more than 2 GiB"); }

Result<Layout> LayoutOf(std::string_view format) {
  using enum Layout::Kind;
  const auto is = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](auto start) { return format.starts_with(start); });
  };
  const auto number_after = [&](char mark) {
    return ParseCount(format.substr(format.rfind(mark) + 1)).value_or(0);
  };
  if (format == "n") return Layout{kNull};
  if (format == "b") return Layout{kBits};
  if (format == "u" || format == "z") return Layout{kBytes};
  if (format == "+l" || format == "+m") return Layout{kList};
  if (format == "+s") return Layout{kNested};
  if (is({"+w:"})) return Layout{kNested, number_after(':')};
  if (is({"w:"})) return Layout{kFixed, number_after(':')};
  if (is({"d:"}))
    return Layout{kFixed, std::ranges::count(format, ',') == 2 ? number_after(',') / 8 : 16};
  if (is({"c", "C"})) return Layout{kFixed, 1};
  if (is({"s", "S", "e"})) return Layout{kFixed, 2};
  if (is({"i", "I", "f", "tdD", "tts", "ttm", "tiM"})) return Layout{kFixed, 4};
  if (is({"l", "L", "g", "tdm", "ttu", "ttn", "ts", "tD", "tiD"})) return Layout{kFixed, 8};
  if (is({"tin"})) return Layout{kFixed, 16};
  return Failed("a column of Arrow's type `{}` cannot be passed between processes", format);
}

class FrameWriter {
 public:
  FrameWriter(SharedBuffer& buffer, size_t& used) : buffer_(buffer), used_(used) {}

  Result<char*> Add(size_t bytes) {
    HR_TRY(buffer_.Reserve(used_ + Aligned(bytes)));
    return buffer_.data() + std::exchange(used_, used_ + Aligned(bytes));
  }

  Status WriteNode(const ArrowSchema& schema, const ArrowArray& array, int64_t start,
                   int64_t length) {
    using enum Layout::Kind;
    const std::string_view format = schema.format;
    HR_ASSIGN(const Layout layout, LayoutOf(InFrames(format)));
    start += array.offset;
    const NodeHeader header{
        length, layout.kind != kNull && array.null_count != 0 && array.buffers[0] != nullptr};
    HR_TRY(Copy(&header, 0, sizeof header));
    if (header.has_validity) HR_TRY(CopyBits(array.buffers[0], start, length));

    if (layout.kind == kBits) return CopyBits(array.buffers[1], start, length);
    if (format.starts_with('v')) return CopyViews(array, header.has_validity, start, length);
    if (layout.kind == kBytes || layout.kind == kList) {
      HR_TRY(format == InFrames(format) ? CopyOffsets<int32_t>(array.buffers[1], start, length)
                                        : CopyOffsets<int64_t>(array.buffers[1], start, length));
    }
    const auto width = static_cast<int64_t>(layout.width);
    if (layout.kind == kFixed) HR_TRY(Copy(array.buffers[1], start * width, length * width));
    if (schema.dictionary != nullptr)
      return WriteNode(*schema.dictionary, *array.dictionary, 0, array.dictionary->length);
    if (layout.kind == kBytes) return Copy(array.buffers[2], start, length);
    for (int64_t i = 0; i < schema.n_children; ++i)
      HR_TRY(WriteNode(*schema.children[i], *array.children[i], start * width, length * width));
    return {};
  }

 private:
  Status Copy(const void* from, size_t start, size_t bytes) {
    HR_ASSIGN(char* to, Add(bytes));
    if (bytes > 0) std::memcpy(to, static_cast<const char*>(from) + start, bytes);
    return {};
  }

  Status CopyBits(const void* bitmap, int64_t start, int64_t length) {
    const int64_t shift = start % 8;
    if (shift == 0) return Copy(bitmap, start / 8, BitmapBytes(length));
    HR_ASSIGN(char* to, Add(BitmapBytes(length)));
    const uint8_t* from = static_cast<const uint8_t*>(bitmap) + (start / 8);
    const size_t available = BitmapBytes(shift + length);
    for (size_t i = 0; i < BitmapBytes(length); ++i) {
      const unsigned next = i + 1 < available ? from[i + 1] : 0;
      to[i] = static_cast<char>((from[i] | (next << 8)) >> shift);
    }
    return {};
  }

  /// Makes them start from zero, and turns the range of rows into the range of their values.
  template <typename Offset>
  Status CopyOffsets(const void* offsets, int64_t& start, int64_t& length) {
    const auto* from = static_cast<const Offset*>(offsets);
    HR_ASSIGN(char* space, Add((length + 1) * sizeof(int32_t)));
    auto* to = reinterpret_cast<int32_t*>(space);
    const Offset first = length == 0 ? 0 : from[start];
    if (length > 0 && int64_t{from[start + length]} - first > INT32_MAX) return TooLarge();
    to[0] = 0;
    for (int64_t i = 1; i <= length; ++i) to[i] = static_cast<int32_t>(from[start + i] - first);
    start = first;
    length = to[length];
    return {};
  }

  Status CopyViews(const ArrowArray& array, bool has_validity, int64_t start, int64_t length) {
    HR_ASSIGN(char* space, Add((length + 1) * sizeof(int32_t)));
    auto* offsets = reinterpret_cast<int32_t*>(space);
    const auto* views = static_cast<const View*>(array.buffers[1]);
    const auto* validity = static_cast<const uint8_t*>(array.buffers[0]);
    int64_t total = offsets[0] = 0;
    for (int64_t i = 0, row = start; i < length; ++i, ++row) {
      if (!has_validity || ((validity[row / 8] >> (row % 8)) & 1) != 0) total += views[row].size;
      offsets[i + 1] = static_cast<int32_t>(total);
    }
    if (total > INT32_MAX) return TooLarge();
    HR_ASSIGN(char* bytes, Add(total));
    for (int64_t i = 0; i < length; ++i) {
      const View& view = views[start + i];
      if (const int32_t size = offsets[i + 1] - offsets[i]; size > kInlineBytes) {
        std::memcpy(bytes + offsets[i],
                    static_cast<const char*>(array.buffers[2 + view.buffer]) + view.offset, size);
      } else {
        // A fixed size is faster, and the buffer is padded.
        std::memcpy(bytes + offsets[i], reinterpret_cast<const char*>(&view) + sizeof view.size,
                    kInlineBytes);
      }
    }
    return {};
  }

  SharedBuffer& buffer_;
  size_t& used_;
};

Error Damaged() { return Failed("columns in shared memory are damaged"); }

}  // namespace

Json SchemaToJson(const ArrowSchema& schema) {
  Json node{{"format", InFrames(schema.format)},
            {"name", schema.name == nullptr ? "" : schema.name},
            {"flags", schema.flags},
            {"metadata", Json::object()},
            {"children", Json::array()}};
  const char* at = schema.metadata;
  const auto take_number = [&] {
    int32_t number = 0;
    std::memcpy(&number, std::exchange(at, at + sizeof number), sizeof number);
    return number;
  };
  const auto take_text = [&] {
    const int32_t size = take_number();
    return std::string(std::exchange(at, at + size), size);
  };
  for (int32_t left = at == nullptr ? 0 : take_number(); left > 0; --left) {
    const std::string key = take_text();
    node["metadata"][key] = take_text();
  }
  for (int64_t i = 0; i < schema.n_children; ++i)
    node["children"].push_back(SchemaToJson(*schema.children[i]));
  if (schema.dictionary != nullptr) node["dictionary"] = SchemaToJson(*schema.dictionary);
  return node;
}

SchemaTree::SchemaTree(const Json& node) : format_(node.at("format")), name_(node.at("name")) {
  const auto add_number = [&](size_t size) {
    const auto number = static_cast<int32_t>(size);
    metadata_.append(reinterpret_cast<const char*>(&number), sizeof number);
  };
  const Json& metadata = node.at("metadata");
  add_number(metadata.size());
  for (const auto& pair : metadata.items()) {
    for (const std::string& text : {pair.key(), pair.value().get<std::string>()}) {
      add_number(text.size());
      metadata_ += text;
    }
  }
  for (const Json& child : node.at("children"))
    child_schemas_.push_back(&children_.emplace_back(std::make_unique<SchemaTree>(child))->schema_);
  if (node.contains("dictionary")) dictionary_ = std::make_unique<SchemaTree>(node["dictionary"]);
  schema_ = {.format = format_.c_str(),
             .name = name_.c_str(),
             .metadata = metadata.empty() ? nullptr : metadata_.data(),
             .flags = node.at("flags").get<int64_t>(),
             .n_children = std::ssize(child_schemas_),
             .children = child_schemas_.data(),
             .dictionary = dictionary_ ? &dictionary_->schema_ : nullptr,
             .release = [](ArrowSchema* released) { released->release = nullptr; }};
}

Status WriteFrame(const ArrowSchema& schema, const ArrowArray& array, int64_t start, int64_t length,
                  SharedBuffer& buffer, size_t& used) {
  FrameWriter writer(buffer, used);
  HR_ASSIGN(char* header, writer.Add(kAlignment));
  const size_t first = used;
  HR_TRY(writer.WriteNode(schema, array, start, length));
  const uint64_t size = used - first;
  std::memcpy(header, &size, sizeof size);
  return {};
}

Result<std::string_view> TakeFrame(std::string_view& bytes) {
  uint64_t size = 0;
  if (bytes.size() < kAlignment) return Damaged();
  std::memcpy(&size, bytes.data(), sizeof size);
  if (size > bytes.size() - kAlignment || size % kAlignment != 0) return Damaged();
  const std::string_view frame = bytes.substr(kAlignment, size);
  bytes.remove_prefix(kAlignment + size);
  return frame;
}

Result<std::unique_ptr<FrameArray>> FrameArray::Read(const ArrowSchema& schema,
                                                     std::string_view frame) {
  auto result = std::make_unique<FrameArray>();
  result->rest_ = frame;
  result->is_blank_ = frame.empty();
  HR_TRY(result->ReadNode(schema));
  return result;
}

const char* FrameArray::Take(uint64_t bytes) {
  alignas(kAlignment) static constexpr std::array<char, kAlignment> kZeros{};
  if (is_blank_) return kZeros.data();
  if (bytes > rest_.size() || Aligned(bytes) > rest_.size()) return nullptr;
  return std::exchange(rest_, rest_.substr(Aligned(bytes))).data();
}

Result<ArrowArray*> FrameArray::ReadNode(const ArrowSchema& schema) {
  using enum Layout::Kind;
  constexpr int64_t kMaxLength = std::numeric_limits<int32_t>::max();
  HR_ASSIGN(const Layout layout, LayoutOf(schema.format));
  const auto* header = reinterpret_cast<const NodeHeader*>(Take(sizeof(NodeHeader)));
  if (header == nullptr || header->length < 0 || header->length > kMaxLength ||
      layout.width > kMaxLength)
    return Damaged();
  const int64_t length = header->length;

  Node& node = nodes_.emplace_back();
  int64_t buffers = layout.kind == kNull ? 0 : 1;
  const auto add_buffer = [&](uint64_t bytes) {
    node.buffers[buffers] = Take(bytes);
    return node.buffers[buffers++] == nullptr ? Status(Damaged()) : Status();
  };
  if (header->has_validity) {
    node.buffers[0] = Take(BitmapBytes(length));
    if (node.buffers[0] == nullptr) return Damaged();
  }
  if (layout.kind == kBits) HR_TRY(add_buffer(BitmapBytes(length)));
  if (layout.kind == kFixed) HR_TRY(add_buffer(length * layout.width));
  if (layout.kind == kBytes || layout.kind == kList)
    HR_TRY(add_buffer((length + 1) * sizeof(int32_t)));
  if (layout.kind == kBytes)
    HR_TRY(add_buffer(static_cast<const int32_t*>(node.buffers[1])[length]));
  for (int64_t i = 0; i < schema.n_children; ++i) {
    HR_ASSIGN(node.children.emplace_back(), ReadNode(*schema.children[i]));
  }
  HR_ASSIGN(ArrowArray * dictionary, schema.dictionary == nullptr ? Result<ArrowArray*>(nullptr)
                                                                  : ReadNode(*schema.dictionary));
  node.array = {.length = length,
                .null_count = layout.kind == kNull ? length : (header->has_validity ? -1 : 0),
                .n_buffers = buffers,
                .n_children = schema.n_children,
                .buffers = node.buffers.data(),
                .children = node.children.data(),
                .dictionary = dictionary,
                .release = [](ArrowArray* released) { released->release = nullptr; }};
  return &node.array;
}

}  // namespace headrace
