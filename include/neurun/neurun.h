// The whole C++ API. Every failure is a neurun::Error.
#pragma once

#include "neurun/builder.h"
#include "neurun/contents.h"
#include "neurun/custom_op.h"
#include "neurun/decoder.h"
#include "neurun/error.h"
#include "neurun/execution.h"
#include "neurun/interrupter.h"
#include "neurun/model.h"
#include "neurun/options.h"
#include "neurun/report.h"
#include "neurun/tensor.h"
