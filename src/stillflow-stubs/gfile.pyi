# Written by `python tools/write_stubs.py`.
from stillflow.api.io import gfile as _api_io_gfile
from stillflow.api.io.gfile import (Copy as Copy, DeleteRecursively as DeleteRecursively, Exists as Exists,
    FastGFile as FastGFile, GFile as GFile, Glob as Glob, IsDirectory as IsDirectory, ListDirectory as ListDirectory,
    MakeDirs as MakeDirs, MkDir as MkDir, Remove as Remove, Rename as Rename, Stat as Stat, Walk as Walk)
Open = _api_io_gfile.GFile
