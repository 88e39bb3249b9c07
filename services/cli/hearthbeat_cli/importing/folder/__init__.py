"""A Home Assistant configuration folder, read as Home Assistant would and with nothing run."""

from hearthbeat_cli.importing.folder.contents import Automation, Folder, Script
from hearthbeat_cli.importing.folder.reader import read_folder

__all__ = ["Automation", "Folder", "Script", "read_folder"]
