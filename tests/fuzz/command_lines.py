"""A command line is refused as bad usage, or each value has its declared type and comes from the line."""

import os

from textembed.errors import UsageError
from textembed_cli.app import COMMANDS
from textembed_cli.parsing import Command, load, split_command


def seeds():
    lines = [
        "encode -5 -vgpt2 --max-len=8 --truncate --pad-side left -- --text",
        "chunk -i a -i b --size 512 --overlap 3",
        "vocab search --id 1 --id 2 --limit 4",
        "pack a b -o c --val 0.1 --layout npy",
    ]
    return [line.replace(" ", "\0").encode() for line in lines]


def check(data):
    line = os.fsdecode(data)
    name, arguments = split_command(COMMANDS, line.split("\0"))
    if name is None:
        return
    command = Command(load(name))
    try:
        values = command.read(arguments)
    except UsageError:
        return
    if values is None:
        assert {"-h", "--help"} & set(arguments)
        return
    for each in command.parameters:
        if values[each.name] is each.default:
            continue
        for value in values[each.name] if each.is_list else [values[each.name]]:
            assert value in each.choices if each.choices else isinstance(value, each.kind)
            assert each.kind is not str or value in line
            assert each.option.min is None or not value < each.option.min
