"""The same as `heart-mm train`."""

import sys

from heart_mm.cli.main import main

if __name__ == '__main__':
    sys.exit(main(['train', *sys.argv[1:]]))
