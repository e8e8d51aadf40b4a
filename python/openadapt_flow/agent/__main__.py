import sys

from openadapt_flow.agent.cli import main

if __name__ == "__main__":
    sys.exit(main())
