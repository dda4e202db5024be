#pragma once

#include <string>
#include <vector>

#include "core/json.h"

namespace headrace::javascript {

/// Leads from places in a bundle back to the files that the user wrote.
class SourceMap {
 public:
  SourceMap() = default;
  /// Takes one of the `scripts` setting. If it has no `map`, places stay as they are.
  explicit SourceMap(const Json& script);

  bool empty() const { return path_.empty(); }

  /// A place in the bundler's own code becomes the entry file, with no line.
  Place Original(Place generated) const;

 private:
  /// Counts from 0, as the format does.
  struct Segment {
    int generated_line = 0;
    int generated_column = 0;
    int source = 0;
    int line = 0;
    int column = 0;
  };

  void Decode() const;

  std::string path_;
  std::vector<std::string> sources_;
  // Most runs never look a place up, so the mappings are decoded on first use.
  mutable std::string mappings_;
  mutable std::vector<Segment> segments_;
};

}  // namespace headrace::javascript
