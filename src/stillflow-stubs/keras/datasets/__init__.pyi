# Written by `python tools/write_stubs.py`.
from stillflow.keras.datasets import (boston_housing as boston_housing, cifar100 as cifar100, cifar10 as cifar10,
    fashion_mnist as fashion_mnist, imdb as imdb, mnist as mnist, reuters as reuters)
