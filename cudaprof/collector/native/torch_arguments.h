// Describes the arguments of a PyTorch operator: shapes and types, but never the values in a tensor or a scalar.
#pragma once
#include <string>
#include <string_view>

#include "memory_readers.h"

namespace cudaprof {

// `first` is an array of `count` c10::IValue of PyTorch 2.`minor`. `format::OperatorCall` describes the result.
std::string describe_arguments(int minor, std::string_view operator_name, Address first, size_t count);

}  // namespace cudaprof
