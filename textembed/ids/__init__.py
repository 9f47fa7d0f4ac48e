"""Documents of IDs on their way to and from files and text."""
