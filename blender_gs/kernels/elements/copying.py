"""Copies within a back end's memory."""

from ..element import ElementKernel, Words, WordsOut


class CopyWords(ElementKernel):
    """Launched over the words. View floats as uint32 to copy them."""

    source: Words
    target: WordsOut
