"""The kernel that the tests run on."""

import os
import re

KERNEL_RELEASE = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
