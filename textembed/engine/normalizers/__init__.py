"""The first stage: rewrite text, such as to lowercase or NFC."""
