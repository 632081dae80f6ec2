"""Says whether torch can use this job's GPU."""

import sys

import torch

from sabal.engine.hardware import claim_hardware
from sabal.errors import SabalError

if __name__ == "__main__":
    try:
        print(f"torch {torch.__version__} ran a convolution on {claim_hardware('cuda').name}")
    except SabalError as error:
        print(error)
        sys.exit(1)
