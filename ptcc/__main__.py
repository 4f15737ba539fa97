"""`python -m ptcc` is the `ptcc` command."""

import sys

from ptcc.cli import main

if __name__ == "__main__":
    sys.exit(main())
