#pragma once

// Users' text on its way to people.

#include <string>
#include <string_view>

#include "core/batch.h"

namespace headrace::authoring {

/// Without secrets, and with nothing that a terminal would obey.
std::string ForPeople(std::string_view text);

/// Without secrets, on one line and cut to about `width` bytes.
std::string Excerpt(std::string_view text, size_t width = 100);

/// Excerpts of two values, from shortly before where they first differ.
std::pair<std::string, std::string> Contrast(std::string_view first, std::string_view second);

std::string Indent(std::string_view lines, size_t spaces);

/// "logs/a.jsonl:12"
std::string DescribeOrigin(std::string_view split_name, const Origin& origin);

/// Error::ToString with the line that it points to, and a caret, if that can safely be shown.
std::string Diagnose(const Error& error);

}  // namespace headrace::authoring
