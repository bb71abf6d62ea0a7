// What every test of the numerical contract starts from.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "conformance/sweeps.h"
#include "conformance/trial.h"
#include "tests/support/test_daemon.h"

namespace blasd::conformance {

using testing::IsLight;
using testing::TestClient;
using testing::TestEffort;

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInf = std::numeric_limits<double>::infinity();

inline constexpr std::array kCheckModes = {CheckMode::kOff, CheckMode::kReport, CheckMode::kFail};

using Numbers = std::vector<Number>;

inline Numbers Elements(const HostArray& array) {
  Numbers elements(array.length());
  for (int64_t i = 0; i < array.length(); ++i) elements[i] = array.Get(i);
  return elements;
}

// A test that runs once for each element type, with a seed of its own for each.
class EachType : public ::testing::TestWithParam<DType> {
 public:
  static std::string NameOf(const ::testing::TestParamInfo<DType>& info) {
    return Name(info.param);
  }

 protected:
  const DType type_ = GetParam();
  Random random_{static_cast<uint64_t>(GetParam())};
};

}  // namespace blasd::conformance

#define BLASD_FOR_EACH_TYPE(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::ValuesIn(kElementTypes), EachType::NameOf)
