#pragma once

#include <gtest/gtest.h>

#include <string>

#include "neurun/error.h"

namespace neurun::test {

/// Whether `body` throws an Error with this code and with `words` in its message.
testing::AssertionResult fails_with(ErrorCode code, const std::string& words, auto&& body) {
  try {
    body();
  } catch (const Error& error) {
    if (error.code() == code && std::string(error.what()).find(words) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "code " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace neurun::test
