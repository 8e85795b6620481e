import sys

from sdn_exact.cli.main import main

sys.exit(main())
