"""CIFAR-10 and CIFAR-100, in the Python and the binary edition."""

from beam_tfrec.formats.cifar.format import Cifar

__all__ = ["Cifar"]
