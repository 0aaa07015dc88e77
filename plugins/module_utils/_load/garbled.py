"""Tells the text of a broken model from an answer. The shapes are those that users of vllm-ascend have reported."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter

# Japanese is written in the three of them, and counts as one.
_SAME_SCRIPT = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "KATAKANA-HIRAGANA": "CJK", "IDEOGRAPHIC": "CJK"}
# Letters of these kinds stand in the formulas of any language.
_IN_FORMULAS = ("GREEK", "MATHEMATICAL", "DOUBLE-STRUCK", "MICRO", "MODIFIER", "SUPERSCRIPT", "FULLWIDTH")
_FILLERS = """a an and are as at be but by for from he i if in is it no not of on or so that the this to was we with you
的 了 是 在 和 有 我 不 这 也 就 都"""
_LOOP_WORDS = 30
_EMPTY, _REPEATS, _LOOPS = "it is empty", "it repeats itself", "it loops over a few words"
# A small model on a sound server writes these now and then. The other shapes come from broken numbers.
WEAK_SHAPES = (_EMPTY, _REPEATS, _LOOPS)


def shape_of(text: str) -> str | None:
    """Says how the text is garbled, if it is."""
    if not text.strip():
        return _EMPTY
    if not any(sign.isalnum() for sign in text):
        return "it has no letter or digit"
    if re.search(r"!{12}|\ufffd.*\ufffd.*\ufffd", text, re.DOTALL):
        return "it has a run of exclamation marks or broken characters"
    if re.search(r"(\S.{0,23}?)\1{15,}.{0,24}$", re.sub(r"[\s=_*|:-]+", " ", text[-400:])):
        return _REPEATS
    words = re.findall(r"[\u4e00-\u9fff]|[^\W\d_]+", text.lower())[-2 * _LOOP_WORDS :]
    if len(words) >= _LOOP_WORDS and (
        len(set(words)) < len(words) / 6 or sum(word in _FILLERS.split() for word in words) > 0.85 * len(words)
    ):
        return _LOOPS
    names = (unicodedata.name(sign, "?").split()[0] for sign in text if sign.isalpha())
    scripts = Counter(_SAME_SCRIPT.get(name, name) for name in names if name not in _IN_FORMULAS)
    return "it mixes many scripts" if sum(count > 1 for count in scripts.values()) > 2 else None
