// A GPU's driver that does nothing and reads zeros. A test replaces the functions that it watches.
#pragma once

#include "backend/gpu/driver.h"

vf_driver idle_driver(void);
