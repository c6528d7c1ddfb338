"""Show a user's text so that it stays text, in a terminal and in a shell."""

import os
import shlex
from collections.abc import Container, Iterable


def printable(text: str) -> str:
    """Return the text with escapes for control characters and for bytes that are not UTF-8."""
    return text if text.isprintable() else "".join(map(_escaped, text))


def shell_line(words: Iterable[str]) -> str:
    """Return a command as one line to paste into bash, zsh or ksh."""
    return " ".join(map(_quoted, words))


def path_argument(path: str) -> str:
    """Return a path so that no command takes it for a flag."""
    return f"./{path}" if path.startswith("-") else path


def without_flags(
    words: Iterable[str], with_value: Container[str], switches: Container[str] = ()
) -> list[str]:
    """Return a command's words without some flags, and without the values of those that take one."""
    kept: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            return [*kept, word, *remaining]
        if word in with_value:
            next(remaining, None)
        elif word not in switches and word.partition("=")[0] not in with_value:
            kept.append(word)
    return kept


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join("\\" + letter if letter in "\\'" else _escaped(letter) for letter in word) + "'"


def _escaped(letter: str) -> str:
    if letter.isprintable():
        return letter
    try:
        return "".join(f"\\x{byte:02x}" for byte in os.fsencode(letter))
    except UnicodeEncodeError:
        return f"\\u{ord(letter):04x}"


def script_word(word: str) -> str:
    """Quote a word for any POSIX shell, safe to print. `printf` makes what a terminal would act on."""
    if word.isprintable():
        return shlex.quote(word)
    body = word.rstrip("\n")  # a shell drops line breaks from the end of a command's output
    octal = "".join(
        letter
        if letter.isprintable() and letter not in "\\%'"
        else "".join(f"\\{byte:03o}" for byte in os.fsencode(letter))
        for letter in body
    )
    quoted = f"\"$(printf -- '{octal}')\""
    if word != body:
        quoted += shlex.quote(word[len(body) :])
    return quoted


def as_cell(text: str) -> str:
    """Return a cell that a spreadsheet will not run, as it does one that starts like a formula."""
    shown = printable(text)
    return f"'{shown}" if shown.lstrip().startswith(("=", "+", "-", "@")) else shown
