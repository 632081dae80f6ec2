"""Copies a report and its summary to results/, prints the scores, and fails if any run did."""

import argparse
import sys
from pathlib import Path

from sabal.stages.publish import publish

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="one of results/reports")
    sys.exit(0 if publish(parser.parse_args().folder) else 1)
