"""From paths and streams to blocks of documents."""
