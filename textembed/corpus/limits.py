"""Sizes that shape the reader's use of memory."""

# Raw bytes, their text and its IDs fit a core's cache together, and a block's fixed cost is under 2% of its work.
BLOCK_SIZE = 1 << 19
# Text with no safe cut. With its normalized forms and its IDs, it can take ten times as much memory.
LONGEST_STRETCH = 1 << 27
# What else has to be in memory at once: a document that is asked for whole; a JSONL record less its long strings.
LONGEST_DOCUMENT = 1 << 30
LONGEST_SKELETON = 1 << 28
LONGEST_ROW = 1 << 27
LONGEST_HEADER = 1 << 20
LONGEST_SEPARATOR = 256
# A document that has to be checked before it is used waits on disk when it is longer than this.
SPOOL_MEMORY = 1 << 24
# An archive may hold this many entries, and expand to this size or to this many times its own, whichever is more.
ARCHIVE_FILES = 5_000_000
ARCHIVE_SIZE = 1 << 32
ARCHIVE_RATIO = 500
# A file in a compressed archive that is read from its end, as Parquet is, and so is held in memory.
LONGEST_MEMBER = 1 << 30
