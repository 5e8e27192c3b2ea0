"""`python -m fedfair` is the `fedfair` command."""

from fedfair.commands import main

raise SystemExit(main())
