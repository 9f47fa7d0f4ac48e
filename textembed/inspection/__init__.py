"""Look inside a vocabulary. Everything here works from the compiled tables, so no view parses the file."""
