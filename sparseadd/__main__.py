"""The entry point of `sparseadd` and `python -m sparseadd`."""

import gc
import sys


def main() -> None:
    # Imports and figures make many lasting objects. Searching them for cycles is slow.
    gc.set_threshold(200_000)
    try:
        from sparseadd.report import command
    except ModuleNotFoundError as error:
        sys.exit(
            f'sparseadd: {error}. The command needs the extra: pip install "sparseadd[report]"'
        )
    status = command.run(sys.argv[1:])
    gc.freeze()  # or Python searches them all once more as it ends
    sys.exit(status)


if __name__ == "__main__":
    main()
