"""Which encoding turns a file's bytes into text."""

import codecs
import re
from contextlib import suppress

from citycast.errors import InputError

UTF_8 = "utf-8-sig"
_WESTERN = ["utf_16", "cp1252"]
_OTHER_SCRIPTS = ["cp1250", "cp1251", "cp932", "cp949", "gb18030"]


def encoding_of(content: bytes, name: str) -> str:
    """`content` is whole lines of the file `name`, with some that are not ASCII if it has any."""
    with suppress(UnicodeError):
        codecs.getincrementaldecoder(UTF_8)().decode(content, final=not content.endswith(b"\n"))
        return UTF_8
    from charset_normalizer import from_bytes

    # A table has too few words to rank code pages by, so the others compete only where whole words lie past ASCII.
    pages = _WESTERN + (_OTHER_SCRIPTS if re.search(rb"[\x80-\xff]{3}", content) else [])
    # A line of UTF-16 ends in half a character.
    match = from_bytes(
        content[: len(content) - len(content) % 2 * content.endswith(b"\n")], cp_isolation=pages, threshold=99
    ).best()
    if match is None:
        raise InputError(f"{name} is in no encoding that citycast reads; save it as UTF-8.")
    return match.encoding


def decoded(content: bytes, name: str) -> str:
    return content.decode(encoding_of(content, name))
