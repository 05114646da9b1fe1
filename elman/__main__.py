"""The entry point. It blocks signals and tunes the garbage collector before the slow imports begin."""

import atexit
import gc

from elman.daemon import signals


def main() -> None:
    signals.hold()
    # A command makes little garbage and ends soon, so collecting only costs time. The daemon resets this.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from elman.cli import main as cli

    cli.main()


if __name__ == "__main__":
    main()
