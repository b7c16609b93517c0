"""The same as `heart-mm test`."""

import sys

from heart_mm.cli.main import main

if __name__ == '__main__':
    sys.exit(main(['test', *sys.argv[1:]]))
