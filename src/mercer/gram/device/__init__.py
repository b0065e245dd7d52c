"""The Gram on a PyTorch device. Samples stay there; only indices, weights, blocks and sums cross.

Each kernel's own metric, profile and operations run on the device, so no kernel is written twice.
"""

from mercer.gram.device._bound import DeviceSource, OnDevice

__all__ = ["DeviceSource", "OnDevice"]
