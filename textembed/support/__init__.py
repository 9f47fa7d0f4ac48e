"""Files, outputs, threads and pictures: what every feature needs, and nothing about tokens."""
