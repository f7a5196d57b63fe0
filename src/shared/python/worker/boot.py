"""The text after `python -c`. It reads the worker's sources from standard input and starts it.

Every Python has to parse this, so that an old one can say that it is too old.
"""

import sys

if sys.version_info < (3, 8):  # noqa: UP036
    sys.exit("it is version " + sys.version.split()[0] + ", and 3.8 or later is needed")
# `-c` puts the working folder first, where another user's files may stand in for libraries.
sys.path[:] = [folder for folder in sys.path if folder]


def start():  # type: () -> None
    size = int(sys.stdin.buffer.readline())
    parts = sys.stdin.buffer.read(size).decode().split("\0")
    sources = dict(zip(parts[::2], parts[1::2]))
    embedded = type(sys)("salina_embedded")
    sys.modules[embedded.__name__] = embedded
    exec(compile(sources.pop("salina_embedded.py"), "<salina>/salina_embedded.py", "exec"), vars(embedded))  # noqa: S102
    embedded.install(sources)
    __import__("salina.serving").serving.main()


start()
