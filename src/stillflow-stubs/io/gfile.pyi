# Written by `python tools/write_stubs.py`.
from stillflow.api.io.gfile import (GFile as GFile, copy as copy, exists as exists, glob as glob, isdir as isdir,
    listdir as listdir, makedirs as makedirs, mkdir as mkdir, remove as remove, rename as rename, rmtree as rmtree,
    stat as stat, walk as walk)
