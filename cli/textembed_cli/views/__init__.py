"""What the commands draw on a terminal. These modules import Rich, so a command imports them only then."""
