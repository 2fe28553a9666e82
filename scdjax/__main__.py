import sys

from scdjax.cli.main import main

sys.exit(main())
