"""Text that is safe to put on a terminal or in a log line, whoever wrote it."""


def printable(text: str) -> str:
    """Escape newlines, terminal escapes and other invisible characters, and leave the rest."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def count(number: int, noun: str) -> str:
    """`1 topic`, `1,200 topics`."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def some_of(names: list[str], most: int = 3) -> str:
    """`a, b, c and 40 more`, so that a line stays a line."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")
