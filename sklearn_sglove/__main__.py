"""``python -m sklearn_sglove``, which is the command ``sglove``."""

import sys

from sklearn_sglove._cli import main

if __name__ == "__main__":
    sys.exit(main())
