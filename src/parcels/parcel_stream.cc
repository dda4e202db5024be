#include "parcels/parcel_stream.h"

#include <sys/mman.h>

#include <span>

namespace headrace {

class MappedParcel {
 public:
  MappedParcel(const char* data, size_t size) : bytes(data, size) {}
  MappedParcel(const MappedParcel&) = delete;
  MappedParcel& operator=(const MappedParcel&) = delete;
  ~MappedParcel() { munmap(const_cast<char*>(bytes.data()), bytes.size()); }

  std::string_view bytes;
  std::shared_ptr<SchemaTree> schema;
  std::vector<std::unique_ptr<FrameArray>> frames;
};

namespace {

/// A copy of a node of a schema or an array. A consumer may move any child out and release it
/// alone, so each shares in what holds the bytes.
template <typename Node>
class Export {
 public:
  static void Make(const Node& original, const std::shared_ptr<void>& owner, Node& node) {
    auto* made = new Export(owner, original.n_children);
    for (size_t i = 0; i < made->children_.size(); ++i) {
      Make(*original.children[i], owner, made->children_[i]);
      made->pointers_.push_back(&made->children_[i]);
    }
    node = original;
    node.children = made->pointers_.data();
    node.private_data = made;
    node.release = Release;
  }

 private:
  Export(std::shared_ptr<void> owner, size_t children)
      : owner_(std::move(owner)), children_(children) {}

  static void Release(Node* node) {
    const std::unique_ptr<Export> made(static_cast<Export*>(node->private_data));
    for (Node& child : made->children_) {
      if (child.release != nullptr) child.release(&child);
    }
    node->release = nullptr;
  }

  std::shared_ptr<void> owner_;
  std::vector<Node> children_;
  std::vector<Node*> pointers_;
};

struct Stream {
  std::shared_ptr<MappedParcel> parcel;
  size_t next = 0;

  static Stream& Of(ArrowArrayStream* stream) {
    return *static_cast<Stream*>(stream->private_data);
  }
};

}  // namespace

Result<std::shared_ptr<MappedParcel>> MapParcel(const File& file, uint64_t size) {
  void* data = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.fd(), 0);
  if (data == MAP_FAILED) return SystemError("map", file.name());
  auto parcel = std::make_shared<MappedParcel>(static_cast<const char*>(data), size);
  std::string_view first_schema;
  for (uint64_t offset = 0; offset < size;) {
    HR_ASSIGN(const Section section, ReadSection(file, offset, size));
    std::string_view bytes = parcel->bytes.substr(section.offset, section.size);
    if (section.kind == SectionKind::kFrame && parcel->schema) {
      HR_ASSIGN(const std::string_view frame, TakeFrame(bytes));
      HR_ASSIGN(parcel->frames.emplace_back(), FrameArray::Read(parcel->schema->schema(), frame));
    } else if (section.kind == SectionKind::kSchema && !parcel->schema) {
      parcel->schema = std::make_shared<SchemaTree>(Json::parse(first_schema = bytes));
    } else if (bytes != first_schema) {
      return Failed("the columns of the input changed during the run");
    }
  }
  return parcel;
}

void ExportParcel(std::shared_ptr<MappedParcel> parcel, ArrowArrayStream& stream) {
  stream.private_data = new Stream{std::move(parcel)};
  stream.get_schema = [](ArrowArrayStream* self, ArrowSchema* schema) {
    const std::shared_ptr<SchemaTree>& tree = Stream::Of(self).parcel->schema;
    Export<ArrowSchema>::Make(tree->schema(), tree, *schema);
    return 0;
  };
  stream.get_next = [](ArrowArrayStream* self, ArrowArray* array) {
    auto& [mapped, next] = Stream::Of(self);
    array->release = nullptr;
    if (next < mapped->frames.size())
      Export<ArrowArray>::Make(mapped->frames[next++]->array(), mapped, *array);
    return 0;
  };
  stream.get_last_error = [](ArrowArrayStream*) -> const char* { return nullptr; };
  stream.release = [](ArrowArrayStream* self) {
    delete &Stream::Of(self);
    self->release = nullptr;
  };
}

}  // namespace headrace
