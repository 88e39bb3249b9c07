"""The arguments and help of the client's commands, with one module for each group.

`hearthbeat hub` loads these modules too. To keep its start fast and its memory small, each command
imports the code that does its work only when it runs.
"""
