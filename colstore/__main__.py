"""`python -m colstore` is the `colstore` command."""

from colstore.cli import main

if __name__ == "__main__":
    main()
