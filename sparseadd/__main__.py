"""The entry point of `sparseadd` and `python -m sparseadd`."""

import gc
import sys


def main() -> None:
    # Imports and figures make many lasting objects. Searching them took a seventh of a report.
    gc.set_threshold(200_000)
    try:
        from sparseadd.report import command
    except ModuleNotFoundError as error:
        sys.exit(
            f'sparseadd: {error}. The command needs the extra: pip install "sparseadd[report]"'
        )
    sys.exit(command.run(sys.argv[1:]))


if __name__ == "__main__":
    main()
