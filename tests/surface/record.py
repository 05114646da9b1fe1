"""Writes the present version of each golden file into the working folder."""

from pathlib import Path

from tests.surface import config, declared, story


def main():
    files = {
        "commands.txt": declared.commands(),
        "python.txt": declared.python(),
        "config.txt": config.record(),
    }
    for name, lines in (files | story.record()).items():
        Path(name).write_text("\n".join(lines).strip() + "\n")


if __name__ == "__main__":
    main()
