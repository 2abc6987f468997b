#pragma once

#include <nanobind/nanobind.h>

namespace neurun::python {

void bind_decoder(nanobind::module_& module);

}  // namespace neurun::python
