"""What the name of a file says about it, on disk or behind a URL."""


def is_url(path: str) -> bool:
    scheme, found, _ = path.partition("://")
    return bool(found) and len(scheme) > 1 and "/" not in scheme


def is_hidden(name: str) -> bool:
    """Also what Windows hides by an attribute that a copy loses, and the empty file that marks Spark's output."""
    return name.startswith(".") or name.lower() in ("desktop.ini", "thumbs.db", "_success")


def is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))
