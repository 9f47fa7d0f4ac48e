"""From a corpus to training-ready shards.

    corpus --divide--> tasks --encode--> runs of IDs --choose and copy--> shards --publish--> the pack

Runs and shards are written whole or not at all, and their bytes depend only on the input. So a task can be done on
any thread or machine, done twice, or left for `resume`, and the pack comes out the same.
"""
