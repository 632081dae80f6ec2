"""Says whether torch can use this job's GPU."""

import sys

import torch

from sabal.errors import SabalError
from sabal.models.devices import choose_device

if __name__ == "__main__":
    try:
        print(f"torch {torch.__version__} ran a convolution on {choose_device('cuda', 1).describe()['hardware']}")
    except SabalError as error:
        print(error)
        sys.exit(1)
