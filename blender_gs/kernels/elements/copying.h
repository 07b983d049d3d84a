// Copies within a back end's memory.

INLINE void copy_words(IN(CopyWords) given, IN(Element) at) { write(given.target, at, read(given.source, at)); }
