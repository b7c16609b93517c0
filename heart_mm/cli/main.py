import argparse
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from heart_mm import __version__
from heart_mm.cli import (
    adapt,
    check_data,
    convert,
    demo,
    evaluate,
    export,
    ground,
    import_weights,
    index,
    report,
    test,
    train,
)
from heart_mm.errors import InputError, InputWarning, Terminated

COMMANDS = {
    'demo': demo,
    'adapt': adapt,
    'ground': ground,
    'index': index,
    'train': train,
    'test': test,
    'evaluate': evaluate,
    'check-data': check_data,
    'import-weights': import_weights,
    'export': export,
    'convert': convert,
    'report': report,
}


_format_by_default = warnings.formatwarning


def _format_warning(message: Any, category: type[Warning], *place: Any) -> str:
    if issubclass(category, InputWarning):
        return f'heart-mm: {message}\n'
    return _format_by_default(message, category, *place)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog='heart-mm', description="Find a sentence's tube in a video, and adapt without labels."
    )
    parser.add_argument('--version', action='version', version=__version__)
    commands = parser.add_subparsers(dest='command', required=True)
    for name, command in COMMANDS.items():
        summary = command.__doc__
        command.add_arguments(commands.add_parser(name, help=summary, description=summary))
    args = parser.parse_args(argv)
    warnings.formatwarning = _format_warning  # type: ignore[assignment]
    try:
        COMMANDS[args.command].run(args)
    except InputError as error:
        # A loader's worker puts its traceback in front of the message.
        message = str(error).rpartition(f'{type(error).__name__}: ')[2].strip()
        print(f'heart-mm: {message}', file=sys.stderr)
        return 1
    except OSError as error:  # such as a full disk under a log
        print(f'heart-mm: {error}', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print('heart-mm: interrupted', file=sys.stderr)
        return 130
    except Terminated as error:
        print(f'heart-mm: {error}', file=sys.stderr)
        return 143
    return 0
