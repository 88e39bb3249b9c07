"""The connector for Home Assistant.

`bridge` keeps the connection, `mirror` reports states, and `jobs` acts.
"""
