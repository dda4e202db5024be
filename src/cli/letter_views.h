#pragma once

#include <string>

#include "catalog/dead_letter.h"
#include "core/json.h"

namespace headrace {

/// One line, for a list.
std::string LetterRow(const DeadLetter& letter);

/// Everything, for a person.
std::string LetterDetails(const DeadLetter& letter, const std::string& pipeline);

/// The record is `original` if it is text, and `original_base64` if not. One that is over the size
/// limit has only its size.
Json LetterJson(const DeadLetter& letter, const std::string& pipeline);

}  // namespace headrace
