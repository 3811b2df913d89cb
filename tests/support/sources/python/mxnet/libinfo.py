import os

__version__ = "1.9.1"


def find_lib_path():
    return [os.environ["MXNET_LIBRARY_PATH"]]
