"""`python -m tilesparse`."""

from tilesparse.cli import main

if __name__ == "__main__":
    main()
