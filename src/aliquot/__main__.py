"""`python -m aliquot` is the command `aliquot`."""

import sys

from aliquot.cli import main

if __name__ == "__main__":
    sys.exit(main())
