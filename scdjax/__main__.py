import sys

from scdjax.cli.main import program

sys.exit(program())
