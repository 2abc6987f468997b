#pragma once

#define NEURUN_API __attribute__((visibility("default")))
