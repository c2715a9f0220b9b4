"""Which encoding turns a file's bytes into text."""

import codecs
import re
from contextlib import suppress

from citycast.errors import InputError

UTF_8, UTF_16 = "utf-8-sig", "utf_16"
_WESTERN = ["cp1252"]
_OTHER_SCRIPTS = ["cp1250", "cp1251", "cp932", "cp949", "gb18030"]


def encoding_of(content: bytes, name: str) -> str:
    """`content` is whole lines of the file `name`, with some that are not ASCII if it has any."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return UTF_16
    with suppress(UnicodeError):
        content.decode(UTF_8)
        return UTF_8
    from charset_normalizer import from_bytes

    # A table's digits would drown its few words, and lone accents are too little to rank code pages by.
    words = b" ".join(sorted(word for word in set(re.split(rb'[\s,;"]+', content)) if not word.isascii()))
    pages = _OTHER_SCRIPTS if re.search(rb"[\x80-\xff]{4}", words) else _WESTERN
    if (match := from_bytes(words, cp_isolation=pages, threshold=99).best()) is None:
        raise InputError(f"{name} is in no encoding that citycast reads; save it as UTF-8.")
    return match.encoding


def decoded(content: bytes, name: str) -> str:
    return content.decode(encoding_of(content, name))
