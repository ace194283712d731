"""Runs commands on Debian's kernels, in qemu. `tools/guest` is the command line."""

from .errors import GuestError
from .image import Image
from .kernels import KERNELS, Kernel
from .machine import Machine

__all__ = ["KERNELS", "GuestError", "Image", "Kernel", "Machine"]
