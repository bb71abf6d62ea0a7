// Brings in HIP's device side.
#pragma once

#define BLASD_DEVICE_CODE
#include "kernels/hip/vendor.h"
