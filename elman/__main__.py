"""The entry point."""

from elman.daemon import signals


def main() -> None:
    signals.hold()
    from elman.cli import main as cli

    cli.main()


if __name__ == "__main__":
    main()
